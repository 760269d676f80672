package broker

// The configs of groups, for the three config APIs.

import (
	"maps"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/wire"
)

func checkGroupName(name string) error {
	if name == "" || len(name) > journal.MaxNameBytes {
		return wire.Errorf(wire.InvalidRequest, "a group's name must have from 1 to %d bytes", journal.MaxNameBytes)
	}
	return nil
}

// groupConfigs answers for any name, since a group can be configured before it exists.
func (b *Broker) groupConfigs(name string) ([]describedConfig, error) {
	if err := checkGroupName(name); err != nil {
		return nil, err
	}
	var configs []describedConfig
	values := b.groups.Configs(name)
	for _, key := range b.groups.ConfigTable().Keys {
		if _, isSet := values[key.Name]; isSet || !key.Hidden {
			configs = append(configs, describedConfig{name: key.Name, kind: key.Type, help: key.Help, layers: key.Layers(values)})
		}
	}
	return configs, nil
}

func (b *Broker) editGroupConfigs(name string, validateOnly bool, edit func(overrides map[string]string)) error {
	if err := checkGroupName(name); err != nil {
		return err
	}
	b.changes.Lock()
	defer b.changes.Unlock()
	overrides := make(map[string]string)
	maps.Copy(overrides, b.groups.Configs(name))
	edit(overrides)
	overrides, err := b.groups.ConfigTable().Normalize(overrides)
	if err != nil {
		return wire.Errorf(wire.InvalidConfig, "%v", err)
	}
	if validateOnly {
		return nil
	}
	if err := b.groups.SetConfigs(name, overrides); err != nil {
		return err
	}
	b.logger.Info().Str("group", name).Interface("configs", overrides).Msg("altered group")
	return nil
}
