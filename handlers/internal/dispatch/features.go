package dispatch

import "github.com/twmb/franz-go/pkg/kmsg"

// Feature is one of Kafka's feature flags, at the level at which a table serves it. No request can change the level,
// so it is also all that is reported as supported.
type Feature struct {
	Name  string
	Level int16 // above zero: Kafka leaves out a feature that is off
}

func addFeatures(response *kmsg.ApiVersionsResponse, features []Feature) {
	if len(features) > 0 {
		response.FinalizedFeaturesEpoch = 0
	}
	for _, feature := range features {
		response.SupportedFeatures = append(response.SupportedFeatures,
			kmsg.ApiVersionsResponseSupportedFeature{Name: feature.Name, MinVersion: feature.Level, MaxVersion: feature.Level})
		response.FinalizedFeatures = append(response.FinalizedFeatures,
			kmsg.ApiVersionsResponseFinalizedFeature{Name: feature.Name, MinVersionLevel: feature.Level, MaxVersionLevel: feature.Level})
		// A client heeds new levels only under a higher epoch. The sum rises with each release that raises one.
		response.FinalizedFeaturesEpoch += int64(feature.Level)
	}
}
