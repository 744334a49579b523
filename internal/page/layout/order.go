package layout

import (
	"cmp"
	"slices"
)

const (
	sweeps = 8
	// Trying every row for every cell is cubic, so only graphs small enough to read at a glance get it.
	maxSiftedCells = 150
)

func leftOf(c *cell) []*cell  { return c.left }
func rightOf(c *cell) []*cell { return c.right }

// order sorts the columns to reduce crossings: it sweeps to and fro, moving each cell
// to the mean row of its neighbours, and keeps the best order seen.
func (g *grid) order() {
	g.sweepRight()
	best, fewest := g.save(), g.crossings()
	for i := 0; i < sweeps && fewest > 0; i++ {
		for _, column := range slices.Backward(g.columns) {
			sortByNeighbours(column, rightOf)
		}
		g.sweepRight()
		if n := g.crossings(); n < fewest {
			best, fewest = g.save(), n
		}
	}
	g.columns = best
	cells := 0
	for _, column := range g.columns {
		number(column)
		cells += len(column)
	}
	for cells <= maxSiftedCells && fewest > 0 {
		g.sift()
		n := g.crossings()
		if n >= fewest {
			break
		}
		fewest = n
	}
}

func (g *grid) sweepRight() {
	for _, column := range g.columns {
		sortByNeighbours(column, leftOf)
	}
	for i := 1; i < len(g.columns); i += 2 {
		sortGap(g.columns[i])
	}
}

func (g *grid) save() [][]*cell {
	saved := make([][]*cell, len(g.columns))
	for i, column := range g.columns {
		saved[i] = slices.Clone(column)
	}
	return saved
}

func number(column []*cell) {
	for row, c := range column {
		c.row = row
	}
}

func meanRow(cells []*cell) float64 {
	sum := 0
	for _, c := range cells {
		sum += c.row
	}
	return float64(sum) / float64(max(len(cells), 1))
}

// sortByNeighbours sorts a column by the mean row of each cell's neighbours on one side.
// A cell with none there stays behind the cell above it.
func sortByNeighbours(column []*cell, side func(*cell) []*cell) {
	keys := make([]float64, len(column))
	key := 0.0
	for row, c := range column {
		if len(side(c)) > 0 {
			key = meanRow(side(c))
		}
		keys[row] = key
	}
	slices.SortStableFunc(column, func(a, b *cell) int { return cmp.Compare(keys[a.row], keys[b.row]) })
	number(column)
}

// sortGap orders a column of labels by where their edges come from, then by where they go.
func sortGap(column []*cell) {
	slices.SortStableFunc(column, func(a, b *cell) int {
		return cmp.Or(cmp.Compare(meanRow(a.left), meanRow(b.left)), cmp.Compare(meanRow(a.right), meanRow(b.right)))
	})
	number(column)
}

// sift moves each cell of the node columns to the row where the fewest edges cross.
func (g *grid) sift() {
	for i := 0; i < len(g.columns); i += 2 {
		column := g.columns[i]
		move := func(c *cell, row int) (crossings int) {
			_ = slices.Insert(slices.Delete(column, c.row, c.row+1), row, c) // in place
			number(column)
			for gap := i - 1; gap <= i+1; gap += 2 {
				if gap > 0 && gap < len(g.columns) {
					sortGap(g.columns[gap])
					crossings += g.crossingsAfter(gap-1) + g.crossingsAfter(gap)
				}
			}
			return crossings
		}
		for _, c := range slices.Clone(column) {
			best := c.row
			fewest := move(c, best)
			for row := 0; row < len(column) && fewest > 0; row++ {
				if n := move(c, row); n < fewest {
					best, fewest = row, n
				}
			}
			move(c, best)
		}
	}
}

func (g *grid) crossings() int {
	n := 0
	for i := range g.columns {
		n += g.crossingsAfter(i)
	}
	return n
}

// crossingsAfter counts the crossings between column i and the next, with a Fenwick tree
// of the rows where the links seen so far end.
func (g *grid) crossingsAfter(i int) int {
	if i+1 >= len(g.columns) {
		return 0
	}
	tree := make([]int, len(g.columns[i+1])+1)
	g.steps += len(g.columns[i]) + len(tree)
	links, n := 0, 0
	for _, c := range g.columns[i] {
		for _, end := range c.right {
			n += links
			for k := end.row + 1; k > 0; k -= k & -k {
				n -= tree[k]
			}
		}
		for _, end := range c.right {
			links++
			for k := end.row + 1; k < len(tree); k += k & -k {
				tree[k]++
			}
		}
	}
	return n
}
