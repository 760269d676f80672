//go:build interop && !soak

package outages

const defaultFleetDuration = 0
