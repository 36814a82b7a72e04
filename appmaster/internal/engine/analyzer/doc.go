// Package analyzer turns a query as written (package ast) into a typed plan (package plan), by Spark's rules for names
// and types. Its result is a plan, a mistake that names the line that made it, or an *ast.Unsupported. It does no I/O.
//
// # One pass of named rules
//
// The tree is walked once, from the leaves up. Each node gets the first rule in rules.go that fits it, once its inputs are
// resolved; a node that no rule fits is unsupported. Spark instead rewrites the whole tree until nothing changes, which
// costs time that grows with its square and loses the sharing of subtrees. testdata has a plan for each rule.
//
// A rule for a relation works in a scope: the names in view, and the plan nodes that the expressions bound so far need
// on top of the input. A rule for an expression returns a typed value. Functions are not rules: see package function.
//
// # Names
//
// A plan knows columns by ID and passes them on, so selecting, renaming and dropping change only the fields that a
// relation shows. A name is looked for, in any case:
//
//  1. among the fields in view, after as much of a qualifier as it has. Two different columns make it ambiguous.
//  2. among the hidden fields, which were dropped or replaced since the last alias or join. A filter or a sort sees all of
//     them, latest first. Elsewhere only a qualified name does, and only the key that a join showed once.
//  3. among the earlier results of the same list.
//  4. among the functions that need no brackets, such as current_date.
//  5. in the query around a subquery.
//
// A column of a given frame is found where that frame is in the tree, and followed up from there. If it comes through
// both sides of a join, the side that is the frame itself wins, as in Spark Connect.
//
// Keys and aggregates are matched by what they compute, never by what they are called. A filter or sort that wants an
// aggregate which its input lacks has that input analysed again with one more, hidden.
//
// A column that has no alias gets the name that Spark prints for its expression: see scope.title.
//
// # Subqueries
//
// A subquery becomes joins; see plan.Subquery. Where Spark's answer isn't SQL's, Spark's is given: IN and NOT IN are false
// rather than null. Where its answer depends on its optimiser, the query is unsupported.
//
// # Sharing
//
// A relation is analysed once in a query. Later uses get a plan.Reuse of its plan, with new IDs, so the sides of a
// self-join differ; package plan decides whether to compute it once. A cached relation is analysed once in all, and is a
// leaf for every query above it. So a loop of cached frames costs the same each round. A cache keeps no hidden field, and
// a query that names one does without it.
//
// # Volatile expressions
//
// An expression that may give another value each time (expr.Expr.Volatile) is bound once for each time that it is written.
// Where a rule or a function needs its value twice, it goes through a column or an expr.Let.
package analyzer
