// Package limits tries each row of the table in docs/limits.md against the real
// binary, at the limit and just beyond it, under a small memory budget.
//
// The table is the input: a trial takes its value, its share of the budget and
// its answer from the row, so the table cannot drift from the code.
package limits
