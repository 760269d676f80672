// Package names holds the binary to the names that users' programs depend on: commands,
// flags, settings, routes, metrics and JSON fields. testdata/promised.txt lists them.
package names
