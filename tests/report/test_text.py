from advcli.report.text import evenly_spaced, numbers, percent


def test_rounding_hides_no_difference_that_matters():
    assert [percent(share) for share in (1, 0.99999, 0.97778, 0)] == ["100.0", "99.9", "97.8", "0.0"]
    assert numbers([0, 8 / 255, 1500]) == ["0", "0.0314", "1500"]
    assert numbers([0.10001, 0.10002]) == ["0.10001", "0.10002"]


def test_thinning_keeps_both_ends():
    for length in range(1, 120):
        for most in (2, 3, 11, 21):
            kept = evenly_spaced(range(length), most)
            assert (kept[0], kept[-1]) == (0, length - 1) and len(kept) <= most and kept == sorted(set(kept))
