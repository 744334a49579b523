package wire

import "encoding/binary"

// AppendSSE appends to b one server-sent event, whose data is a single line. The name may be empty.
func AppendSSE(b []byte, name string, data []byte) []byte {
	if name != "" {
		b = append(append(append(b, "event: "...), name...), '\n')
	}
	return append(append(append(b, "data: "...), data...), "\n\n"...)
}

// CutFrame reads the first frame of an AWS event stream, which is b[:size]. It reports false if there is no
// whole frame. An exception has the name "error", and a damaged frame no name.
func CutFrame(b []byte) (e Event, size int, ok bool) {
	if len(b) < preludeSize || !checksumHolds(b[:preludeSize]) {
		return Event{}, 0, false
	}
	total, headers := int64(binary.BigEndian.Uint32(b)), int64(binary.BigEndian.Uint32(b[4:]))
	if total > int64(len(b)) || total < preludeSize+headers+checksumSize {
		return Event{}, 0, false
	}
	return frameEvent(b[:total]), int(total), true
}
