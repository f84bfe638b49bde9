name: correlation
