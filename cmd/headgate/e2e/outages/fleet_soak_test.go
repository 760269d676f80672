//go:build soak

package outages

import "time"

const defaultFleetDuration = 20 * time.Minute
