// Package list has the two containers of the paths that run once for every run.
package list

import "slices"

// Push is append that doubles, where append would copy a long list five times over.
func Push[T any](list []T, v T) []T { return append(withRoom(list), v) }

// Extend adds a zero value to the list, to be filled in where it lies.
func Extend[T any](list *[]T) *T {
	n := len(*list)
	*list = withRoom(*list)[:n+1]
	clear((*list)[n:])
	return &(*list)[n]
}

func withRoom[T any](list []T) []T {
	if len(list) == cap(list) {
		return slices.Grow(list, max(len(list), 16))
	}
	return list
}

// A Numbering counts distinct keys from 0. The zero value is empty.
type Numbering[K comparable] struct {
	few   [16]K       // quicker to search than to hash
	many  map[K]int32 // all the keys, once they outgrow few
	count int32
}

// Number returns the key's number, and whether it has just been given one.
func (n *Numbering[K]) Number(key K) (i int32, isNew bool) {
	if n.many == nil {
		if i := slices.Index(n.few[:n.count], key); i >= 0 {
			return int32(i), false
		}
	} else if i, ok := n.many[key]; ok {
		return i, false
	}
	switch i = n.count; {
	case int(i) < len(n.few):
		n.few[i] = key
	case n.many == nil:
		n.many = make(map[K]int32, 4*len(n.few))
		for j, earlier := range n.few {
			n.many[earlier] = int32(j)
		}
		fallthrough
	default:
		n.many[key] = i
	}
	n.count++
	return i, true
}
