package match

// Key returns a text that equal values share, and no others. v is made of the types that [Decode] gives.
func Key(v any) string { return canonical(v) }
