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
//  1. among the fields in view, as alias.name or as a name. Two different columns make it ambiguous.
//  2. among the hidden fields, which were dropped or replaced but are still in the plan. A filter or a sort sees all of
//     them, latest first. Elsewhere only a qualified name does, such as that of a key that a join showed once.
//  3. among the earlier results of the same list.
//  4. in the query around a subquery.
//
// Step 2 finds more than Spark does, which stops at an alias or a join. Such a field comes after step 4, so it can turn
// Spark's error into an answer, but never change an answer.
//
// A column of a given frame is found where that frame is in the tree, and followed up from there. If it comes through
// both sides of a join, the side that is the frame itself wins, as in Spark Connect.
//
// Keys and aggregates are matched by what they compute, never by what they are called. A filter or sort that wants an
// aggregate which its input lacks has that input analysed again with one more, hidden.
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
