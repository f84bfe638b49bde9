# Any table whose columns have the usual names.
