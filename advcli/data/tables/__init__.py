"""Tables in files. Each format's reader gives a `RawTable`, and `table.to_dataset` types its columns."""
