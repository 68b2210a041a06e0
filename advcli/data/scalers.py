"""What a model's own scaler recorded of its training rows, and whether other rows are like those."""

import warnings
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.data.measure import FEW_ROWS

ScalerKind = Literal["standard", "robust", "range", "standard or robust"]

# A difference counts from this many standard errors, so that a random holdout with many columns shows none.
SIGNIFICANT = 5
# The scaler's own figures are those of a sample too, whose size it may not say. This many rows are assumed.
TRAINING_ROWS = 400
# Only a column within these has its deviation compared. A normal one has 0 and 3, but a sample understates its tails.
SKEWNESS = 0.5
KURTOSIS = 6
TIE = 1e-4  # Of the scale. A scaler may hold its figures in float32.
FAR = 3  # Scales from the centre. At most a ninth of any rows lie three deviations from their mean (Chebyshev).
COLLAPSED = 1 / 50  # Of the scale: what is left of a column's spread once 0-255 is divided by 255, with room to spare.


@dataclass(frozen=True)
class ScalerRecord:
    """A centre and a scale for each of `columns`, in the data's own values.

    | kind     | centre              | scale                   |
    | standard | the mean            | the standard deviation  |
    | robust   | the median          | the interquartile range |
    | range    | midway between ends | the range               |

    ONNX writes the first two alike. `fill` is what the scaler saw in a missing cell, or NaN where it saw none.
    """

    kind: ScalerKind
    columns: Ints
    centre: Floats
    scale: Floats
    fill: Floats

    def take(self, kept: Flags) -> ScalerRecord:
        return ScalerRecord(self.kind, self.columns[kept], self.centre[kept], self.scale[kept], self.fill[kept])

    def rescaled(self, factor: Floats, shift: Floats) -> ScalerRecord:
        """The record of x * factor + shift, where both have an entry for each of `columns`."""
        return replace(
            self, centre=self.centre * factor + shift, scale=self.scale * abs(factor), fill=self.fill * factor + shift
        )

    def scaled(self, rows: Floats) -> Floats:
        cells = rows[:, self.columns]
        filled: Floats = np.where(np.isnan(cells), self.fill, cells)
        return (filled - self.centre) / self.scale


def unlike_training(record: ScalerRecord, rows: Floats) -> Flags:
    """For each of the record's columns, whether the rows are surely no random sample of what the scaler saw."""
    z = record.scaled(rows)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # An empty column gives NaN, so False.
        match record.kind:
            case "standard":
                return _unlike_moments(z, record)
            case "robust":
                return _unlike_quartiles(z)
            case "standard or robust":
                return _unlike_moments(z, record) & _unlike_quartiles(z)
            case "range":
                return _more_than(0.1, abs(z) > 0.51, z)  # New rows seldom leave the range of many old ones.


def far_from_training(record: ScalerRecord, rows: Floats) -> Flags:
    """For each of the record's columns, whether the rows are so far off that they must hold something else."""
    z = record.scaled(rows)
    limit = 1 if record.kind == "range" else FAR
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        far: Flags = np.nanquantile(abs(z), 0.25, axis=0) > limit
        spread = np.nanstd(z, axis=0)
    # One sparse column may collapse in any holdout. Most columns do so only on another scale.
    collapsed = (spread > 0) & (spread < COLLAPSED)
    if len(rows) >= FEW_ROWS and record.kind != "range" and collapsed.sum() > max(1, (spread > 0).sum() / 2):
        far |= collapsed
    return far


def saw_values_beyond(record: ScalerRecord, low: Floats, high: Floats) -> Flags:
    """For each of the record's columns, whether the scaler surely saw a value outside [low, high]."""
    low = np.fmin(low[record.columns], record.fill)
    high = np.fmax(high[record.columns], record.fill)
    scale = record.scale * (1 - TIE)
    # Values in [low, high] have a variance of at most (high − mean)(mean − low) (Bhatia and Davis, 2000).
    by_moments = scale**2 > (high - record.centre) * (record.centre - low)
    by_extent = (scale > high - low) | (record.centre < low - TIE * scale) | (record.centre > high + TIE * scale)
    return np.asarray(by_moments if record.kind == "standard" else by_extent)


def _unlike_moments(z: Floats, record: ScalerRecord) -> Flags:
    """Training rows have the mean 0 and the deviation 1."""
    mean, deviation = np.nanmean(z, axis=0), np.nanstd(z, axis=0)
    margin = _margin(z)
    # One outlier raises the deviation as much as the mean, so it is never significant.
    shifted = abs(mean) > margin * np.maximum(deviation, 1)
    # The logarithm of a sample's deviation has the standard error √((kurtosis − 1) / 4n).
    stretched = abs(np.log(deviation)) > margin * np.sqrt((KURTOSIS - 1) / 4)
    # Rare values set the deviation of a skewed or all but constant column, and an honest sample may hold few or many.
    standardised = (z - mean) / deviation
    symmetric = abs(np.nanmean(standardised**3, axis=0)) < SKEWNESS
    light_tailed = np.nanmean(standardised**4, axis=0) < KURTOSIS
    never_negative = np.nanmin(z, axis=0) * record.scale + record.centre > -TIE * record.scale
    skewed_in_training = never_negative & (record.scale > record.centre / 2)
    comparable = symmetric & light_tailed & ~skewed_in_training & (deviation > TIE)
    return np.asarray(shifted | (stretched & comparable))


def _unlike_quartiles(z: Floats) -> Flags:
    """Training rows have the median 0, and quartiles 1 apart. These shares follow, whatever their distribution."""
    shifted = _more_than(0.5, z > TIE, z) | _more_than(0.5, z < -TIE, z)
    wider = _more_than(0.5, abs(z) > 1 + TIE, z)
    narrower = _more_than(0.75, abs(z) < 0.5 - TIE, z)
    return shifted | wider | narrower


def _more_than(share: float, found: Flags, z: Floats) -> Flags:
    """Whether significantly more than `share` of each column's cells are `found`."""
    seen = found.sum(axis=0) / (~np.isnan(z)).sum(axis=0)
    return np.asarray(seen > share + _margin(z) * np.sqrt(share * (1 - share)))


def _margin(z: Floats) -> Floats:
    """The significant difference between two samples' means of a quantity whose deviation is 1."""
    rows: Ints = (~np.isnan(z)).sum(axis=0)
    return SIGNIFICANT * np.sqrt(1 / rows + 1 / TRAINING_ROWS)
