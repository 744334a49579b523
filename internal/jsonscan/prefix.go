package jsonscan

// Prefix reads text if the input goes on with exactly those bytes, and reports whether it did.
// It is for a fast path over a known layout, on a copy of the Scanner that is dropped if the layout
// turns out to differ: the caller answers for the texts adding up to whole values.
func (s *Scanner) Prefix(text string) bool {
	rest := s.data[s.pos:]
	if len(rest) < len(text) || string(rest[:len(text)]) != text {
		return false
	}
	s.pos += len(text)
	return true
}
