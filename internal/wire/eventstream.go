package wire

import (
	"encoding/binary"
	"hash/crc32"
)

// eventStream splits AWS's binary event stream. A frame is its length, its headers' length, a checksum of
// those two, the headers, the payload and a checksum of it all. An exception becomes an event named "error",
// and a damaged frame an event without data.
type eventStream struct {
	frame []byte
	skip  int64 // bytes left of a frame that is too large
	lost  bool  // a length was damaged, so no later frame can be found
}

const (
	preludeSize  = 12
	checksumSize = 4
)

func (s *eventStream) Split(p []byte, emit func(Event)) {
	for len(p) > 0 && !s.lost {
		if s.skip > 0 {
			n := min(s.skip, int64(len(p)))
			s.skip, p = s.skip-n, p[n:]
			continue
		}
		want := preludeSize
		if len(s.frame) >= preludeSize {
			want = int(binary.BigEndian.Uint32(s.frame))
		}
		n := min(want-len(s.frame), len(p))
		s.frame, p = append(s.frame, p[:n]...), p[n:]
		switch {
		case len(s.frame) < want:
		case want == preludeSize:
			s.checkPrelude(emit)
		default:
			emit(frameEvent(s.frame))
			s.frame = s.frame[:0]
		}
	}
}

func (s *eventStream) Flush(emit func(Event)) {
	if len(s.frame) > 0 && !s.lost {
		s.lost = true
		emit(Event{})
	}
}

func (s *eventStream) checkPrelude(emit func(Event)) {
	total, headers := int64(binary.BigEndian.Uint32(s.frame)), int64(binary.BigEndian.Uint32(s.frame[4:]))
	switch {
	case !checksumHolds(s.frame) || total < preludeSize+headers+checksumSize:
		s.lost = true
		emit(Event{})
	case total > MaxEvent:
		s.frame, s.skip = s.frame[:0], total-preludeSize
		emit(Event{TooLarge: true})
	}
}

func checksumHolds(b []byte) bool {
	n := len(b) - checksumSize
	return crc32.ChecksumIEEE(b[:n]) == binary.BigEndian.Uint32(b[n:])
}

func frameEvent(frame []byte) Event {
	if !checksumHolds(frame) {
		return Event{}
	}
	split := preludeSize + int(binary.BigEndian.Uint32(frame[4:]))
	e := Event{Data: frame[split : len(frame)-checksumSize]}
	for headers := frame[preludeSize:split]; len(headers) > 0; {
		name, text, rest, ok := cutHeader(headers)
		if !ok {
			return Event{}
		}
		switch string(name) {
		case ":event-type":
			e.Name = text
		case ":exception-type", ":error-code":
			e.Name = []byte("error")
			if len(e.Data) == 0 {
				e.Data = text
			}
		case ":error-message":
			e.Data = text
		}
		headers = rest
	}
	return e
}

// headerSizes gives the size of a header's value by its type; -1 means that two bytes of length come first.
var headerSizes = [...]int{0, 0, 1, 2, 4, 8, -1, -1, 8, 16}

func cutHeader(b []byte) (name, text, rest []byte, ok bool) {
	n := 1 + int(b[0])
	if len(b) <= n || int(b[n]) >= len(headerSizes) {
		return nil, nil, nil, false
	}
	name, size, b := b[1:n], headerSizes[b[n]], b[n+1:]
	if size < 0 && len(b) >= 2 {
		size, b = int(binary.BigEndian.Uint16(b)), b[2:]
	}
	if size < 0 || size > len(b) {
		return nil, nil, nil, false
	}
	return name, b[:size], b[size:], true
}

// AppendFrame appends to b one event of an AWS event stream, as Bedrock sends it.
func AppendFrame(b []byte, eventType string, payload []byte) []byte {
	var headers []byte
	for _, h := range [][2]string{{":event-type", eventType}, {":content-type", "application/json"}, {":message-type", "event"}} {
		const stringType = 7
		headers = append(append(append(headers, byte(len(h[0]))), h[0]...), stringType)
		headers = append(binary.BigEndian.AppendUint16(headers, uint16(len(h[1]))), h[1]...)
	}
	start := len(b)
	b = binary.BigEndian.AppendUint32(b, uint32(preludeSize+len(headers)+len(payload)+checksumSize))
	b = binary.BigEndian.AppendUint32(b, uint32(len(headers)))
	b = binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b[start:]))
	b = append(append(b, headers...), payload...)
	return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b[start:]))
}
