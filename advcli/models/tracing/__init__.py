"""Following a loaded model step by step, whichever library it comes from, to an `Encoding` and a `Network`."""
