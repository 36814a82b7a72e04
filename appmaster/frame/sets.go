package frame

import "github.com/bobbin/bobbin/appmaster/internal/engine/ast"

// Intersect has once each row that both frames have. Columns are matched by position, and null equals null.
func (df *DataFrame) Intersect(other *DataFrame) *DataFrame {
	return df.then(ast.Intersect{}, treeOf(other))
}

// Subtract has once each row of df that other hasn't; see [DataFrame.Intersect].
func (df *DataFrame) Subtract(other *DataFrame) *DataFrame {
	return df.then(ast.Except{}, treeOf(other))
}

// IntersectAll has each row as often as both frames have it; see [DataFrame.Intersect].
func (df *DataFrame) IntersectAll(other *DataFrame) *DataFrame {
	return df.then(ast.Intersect{All: true}, treeOf(other))
}

// ExceptAll has each row as many times more as df has it than other; see [DataFrame.Intersect].
func (df *DataFrame) ExceptAll(other *DataFrame) *DataFrame {
	return df.then(ast.Except{All: true}, treeOf(other))
}

// Union has the rows of both frames, repeats included. Columns are matched by position.
func (df *DataFrame) Union(other *DataFrame) *DataFrame { return df.then(ast.Union{}, treeOf(other)) }

// UnionByName is Union with columns matched by name.
func (df *DataFrame) UnionByName(other *DataFrame) *DataFrame {
	return df.then(ast.Union{ByName: true}, treeOf(other))
}
