package match

// A network pairs members of classes on the left with members of classes on
// the right, as a maximum flow. Taking the first fit would miss pairings.
type network struct {
	spareLeft, spareRight []int // members not yet paired
	pipes                 []pipe
	fromLeft, fromRight   [][]int32 // the pipes at each class
	level                 []int32   // of each left class in this phase; 0 if unreached
	nextLeft, nextRight   []int     // the first pipe not yet exhausted in this phase
	levelRight            []int32
}

type pipe struct {
	left, right int32
	pairs       int
}

func newNetwork(left, right []class) *network {
	n := &network{
		fromLeft: make([][]int32, len(left)), fromRight: make([][]int32, len(right)),
		level: make([]int32, len(left)), levelRight: make([]int32, len(right)),
		nextLeft: make([]int, len(left)), nextRight: make([]int, len(right)),
	}
	for _, c := range left {
		n.spareLeft = append(n.spareLeft, len(c.members))
	}
	for _, c := range right {
		n.spareRight = append(n.spareRight, len(c.members))
	}
	return n
}

func (n *network) connect(left, right int) {
	n.fromLeft[left] = append(n.fromLeft[left], int32(len(n.pipes)))
	n.fromRight[right] = append(n.fromRight[right], int32(len(n.pipes)))
	n.pipes = append(n.pipes, pipe{left: int32(left), right: int32(right)})
}

// saturate runs Dinic's algorithm: each phase makes all pairs along shortest paths.
func (n *network) saturate() {
	for progress := true; progress; {
		progress = false
		n.layer()
		for l := range n.spareLeft {
			for n.spareLeft[l] > 0 {
				paired := n.push(int32(l), n.spareLeft[l])
				if paired == 0 {
					break
				}
				n.spareLeft[l] -= paired
				progress = true
			}
		}
	}
}

// layer numbers the classes by their distance from a left class with members to spare.
func (n *network) layer() {
	clear(n.level)
	clear(n.levelRight)
	clear(n.nextLeft)
	clear(n.nextRight)
	var queue []int32
	for l, spare := range n.spareLeft {
		if spare > 0 {
			n.level[l], queue = 1, append(queue, int32(l))
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		level := n.level[queue[0]]
		for _, out := range n.fromLeft[queue[0]] {
			r := n.pipes[out].right
			if n.levelRight[r] != 0 {
				continue
			}
			n.levelRight[r] = level
			for _, back := range n.fromRight[r] {
				if p := n.pipes[back]; p.pairs > 0 && n.level[p.left] == 0 {
					n.level[p.left], queue = level+1, append(queue, p.left)
				}
			}
		}
	}
}

// push finds partners for up to want members of the left class l, moving
// others to new partners if it must, and returns how many it found.
func (n *network) push(l int32, want int) int {
	for ; n.nextLeft[l] < len(n.fromLeft[l]); n.nextLeft[l]++ {
		out := &n.pipes[n.fromLeft[l][n.nextLeft[l]]]
		r := out.right
		if n.levelRight[r] != n.level[l] {
			continue
		}
		if paired := min(want, n.spareRight[r]); paired > 0 {
			n.spareRight[r] -= paired
			out.pairs += paired
			return paired
		}
		for ; n.nextRight[r] < len(n.fromRight[r]); n.nextRight[r]++ {
			back := &n.pipes[n.fromRight[r][n.nextRight[r]]]
			if back.pairs == 0 || n.level[back.left] != n.level[l]+1 {
				continue
			}
			if paired := n.push(back.left, min(want, back.pairs)); paired > 0 {
				back.pairs -= paired
				out.pairs += paired
				return paired
			}
		}
	}
	return 0
}
