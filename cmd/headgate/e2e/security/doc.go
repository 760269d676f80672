// Package security tests logins, TLS and the deny list with unmodified clients
// against the real binary. Its tests carry the build tag interop.
package security
