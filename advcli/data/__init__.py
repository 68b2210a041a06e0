"""Built-in sets, tables and arrays, as a Dataset."""
