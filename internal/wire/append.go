package wire

// AppendSSE appends to b one server-sent event, whose data is a single line. The name may be empty.
func AppendSSE(b []byte, name string, data []byte) []byte {
	if name != "" {
		b = append(append(append(b, "event: "...), name...), '\n')
	}
	return append(append(append(b, "data: "...), data...), "\n\n"...)
}
