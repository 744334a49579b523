package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"slices"
	"strings"
)

// switches is added to each mutated package. One build holds every mutant, and MUTANT picks one.
const switches = `

import ("os"; "strconv")

var chosenMutant, _ = strconv.Atoi(os.Getenv("MUTANT"))

func mutant(n int) bool { return n == chosenMutant }

func offByOne[T ~int | ~int32 | ~int64 | ~float64](n int, v T) T {
	if mutant(n) {
		v++
	}
	return v
}
`

// A mutant is one small change to the code.
type mutant struct{ place, change string }

// A planter rewrites source so that each mutant is behind a switch.
type planter struct {
	mutants []mutant
	file    *token.File
	src     string
}

// plant returns the file's source with its mutants.
func (p *planter) plant(path string) (string, error) {
	src, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, src, 0)
	if err != nil {
		return "", err
	}
	p.file, p.src = files.File(file.Pos()), string(src)
	return p.rewrite(file), nil
}

func (p *planter) between(from, to token.Pos) string {
	return p.src[p.file.Offset(from):p.file.Offset(to)]
}

// add registers a mutant of n and returns its number.
func (p *planter) add(n ast.Node, change string) int {
	code := strings.Join(strings.Fields(p.between(n.Pos(), n.End())), " ")
	p.mutants = append(p.mutants, mutant{p.file.Position(n.Pos()).String(), fmt.Sprintf("%s: %.90s", change, code)})
	return len(p.mutants)
}

var boundary = map[token.Token]token.Token{token.LSS: token.LEQ, token.LEQ: token.LSS, token.GTR: token.GEQ, token.GEQ: token.GTR}

// rewrite returns the text of n with mutants in it and in all below it.
func (p *planter) rewrite(n ast.Node) string {
	if e, ok := n.(*ast.BinaryExpr); ok {
		x, y := p.rewrite(e.X), p.rewrite(e.Y)
		switch literal, _ := e.Y.(*ast.BasicLit); {
		case e.Op == token.LAND:
			return fmt.Sprintf("(mutant(%d) || %s) && (mutant(%d) || %s)", p.add(e.X, "always true"), x, p.add(e.Y, "always true"), y)
		case e.Op == token.LOR:
			return fmt.Sprintf("!mutant(%d) && (%s) || !mutant(%d) && (%s)", p.add(e.X, "always false"), x, p.add(e.Y, "always false"), y)
		case boundary[e.Op] != token.ILLEGAL:
			return fmt.Sprintf("(mutant(%[1]d) && %[2]s %[3]s %[5]s || !mutant(%[1]d) && %[2]s %[4]s %[5]s)", p.add(e, "use "+boundary[e.Op].String()), x, boundary[e.Op], e.Op, y)
		case (e.Op == token.ADD || e.Op == token.SUB) && literal != nil && literal.Kind == token.INT:
			return fmt.Sprintf("offByOne(%d, %s %s %s)", p.add(e, "add 1"), x, e.Op, y)
		}
		return x + p.between(e.X.End(), e.Y.Pos()) + y
	}

	var children []ast.Node
	ast.Inspect(n, func(child ast.Node) bool {
		if child != n && child != nil {
			children = append(children, child)
		}
		return child == n
	})
	if f, ok := n.(*ast.FuncDecl); ok {
		children = []ast.Node{f.Body}
	}
	var b strings.Builder
	at := n.Pos()
	for _, child := range children {
		text := p.rewrite(child)
		if branch, ok := n.(*ast.IfStmt); ok && child == branch.Cond {
			text = fmt.Sprintf("!mutant(%d) && (mutant(%d) || %s)", p.add(child, "never"), p.add(child, "always"), text)
		}
		if stmt, ok := child.(ast.Stmt); ok && slices.Contains(statements(n), stmt) && p.removable(stmt) {
			text = fmt.Sprintf("if !mutant(%d) { %s }", p.add(child, "remove"), text)
		}
		b.WriteString(p.between(at, child.Pos()) + text)
		at = child.End()
	}
	return b.String() + p.between(at, n.End())
}

func statements(n ast.Node) []ast.Stmt {
	switch n := n.(type) {
	case *ast.BlockStmt:
		return n.List
	case *ast.CaseClause:
		return n.Body
	}
	return nil
}

func (p *planter) removable(stmt ast.Stmt) bool {
	switch stmt := stmt.(type) {
	case *ast.AssignStmt:
		return stmt.Tok != token.DEFINE
	case *ast.ExprStmt, *ast.IncDecStmt:
		return true
	}
	return false
}
