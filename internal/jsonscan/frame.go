package jsonscan

// A Framer finds where an object, array or string ends while its text is still arriving. It does not
// validate. The zero value is ready for one value.
type Framer struct {
	pos, depth int
	inString   bool
}

// End is given all the text so far, from its first byte on, and returns the length of the value
// once it is complete. It gives up early, with a length that takes in the fault, on a raw control
// byte in a string and on nesting past [MaxDepth], so that a [Scanner] can report them.
func (f *Framer) End(data []byte) (n int, ok bool) {
	i := f.pos
	for i < len(data) {
		if f.inString {
			if i = plainEnd(data, i); i == len(data) {
				break
			}
			switch data[i] {
			case '"':
				if f.inString = false; f.depth == 0 {
					return i + 1, true
				}
			case '\\':
				i++
			default:
				return i + 1, true
			}
			i++
			continue
		}
		c := data[i]
		i++
		switch c {
		case '"':
			f.inString = true
		case '{', '[':
			if f.depth++; f.depth > MaxDepth {
				return i, true
			}
		case '}', ']':
			if f.depth--; f.depth == 0 {
				return i, true
			}
		}
	}
	f.pos = i
	return 0, false
}
