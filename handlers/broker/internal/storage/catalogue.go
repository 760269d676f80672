package storage

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
	"github.com/headgate-kafka/headgate/handlers/internal/topicnames"
)

// The catalogue is a directory with one file per topic, so that a change costs
// the same however many topics there are. Renaming the file deletes the topic;
// the renamed file then stays until the partitions are gone, so a start can
// finish the job.
const (
	catalogueName = "topics"
	topicSuffix   = ".json"
	deletedSuffix = ".gone"
	pendingName   = "pending" + temporarySuffix
)

type topicFile struct {
	ID         string            `json:"id"`
	Partitions int               `json:"partitions"`
	Configs    map[string]string `json:"configs,omitempty"`
	// CreatedIn has the leader epochs in which partitions were added, by the first partition of each. Without it, 0.
	CreatedIn map[int]int32 `json:"created_in,omitempty"`
}

func fileOf(topic *Topic) topicFile {
	file := topicFile{ID: topicnames.FormatID(topic.ID), Partitions: len(topic.Partitions), Configs: topic.Configs, CreatedIn: map[int]int32{}}
	var epoch int32
	for index, log := range topic.Partitions {
		if log.createdIn != epoch {
			epoch = log.createdIn
			file.CreatedIn[index] = epoch
		}
	}
	return file
}

func (s *Store) cataloguePath(name string) string { return s.path(filepath.Join(catalogueName, name)) }

// CreateTopic is durable on return. A partition costs no disk until it is written to.
func (s *Store) CreateTopic(name string, partitions int, configs map[string]string) (*Topic, error) {
	s.catalogue.Lock()
	defer s.catalogue.Unlock()
	if s.closing.Load() {
		return nil, ErrClosed
	}
	if err := s.checkNewName(name); err != nil {
		return nil, err
	}
	if deleted, pending := s.deleting[s.collisionKey(name)]; pending {
		if err := s.purge(deleted); err != nil {
			return nil, err
		}
	}
	return s.saveTopic(&Topic{Name: strings.Clone(name), ID: newID()}, partitions, configs)
}

// CheckNewName tells why CreateTopic would refuse a name.
func (s *Store) CheckNewName(name string) error {
	s.catalogue.Lock()
	defer s.catalogue.Unlock()
	return s.checkNewName(name)
}

func (s *Store) checkNewName(name string) error {
	if err := CheckTopicName(name); err != nil {
		return err
	}
	switch other, taken := s.names[s.collisionKey(name)]; {
	case other == name:
		return fmt.Errorf("%w: %s", ErrTopicExists, name)
	case taken:
		return fmt.Errorf("%w: %s collides with existing topic %s", ErrInvalidTopic, name, other)
	}
	return nil
}

// AddPartitions grows a topic to total partitions. It is durable on return.
func (s *Store) AddPartitions(name string, total int) (*Topic, error) {
	s.catalogue.Lock()
	defer s.catalogue.Unlock()
	topic, err := s.topicToChange(name)
	if err != nil {
		return nil, err
	}
	if total <= len(topic.Partitions) {
		return nil, fmt.Errorf("%w: %s already has %d", ErrInvalidPartitions, name, len(topic.Partitions))
	}
	return s.saveTopic(topic, total, topic.Configs)
}

// SetConfigs replaces all of a topic's configs. It is durable on return.
func (s *Store) SetConfigs(name string, configs map[string]string) (*Topic, error) {
	s.catalogue.Lock()
	defer s.catalogue.Unlock()
	topic, err := s.topicToChange(name)
	if err != nil {
		return nil, err
	}
	return s.saveTopic(topic, len(topic.Partitions), configs)
}

// DeleteTopic removes a topic with its records, and wakes its watchers.
func (s *Store) DeleteTopic(name string) error {
	s.catalogue.Lock()
	defer s.catalogue.Unlock()
	topic, err := s.topicToChange(name)
	if err != nil {
		return err
	}
	if err := s.files.Rename(s.cataloguePath(name+topicSuffix), s.cataloguePath(name+deletedSuffix)); err != nil {
		return s.fault("delete topic", name, err)
	}
	s.byName.Delete(name)
	s.byID.Delete(topic.ID)
	delete(s.names, s.collisionKey(name))
	s.deleting[s.collisionKey(name)] = topic.Name
	for _, log := range topic.Partitions {
		log.shut(ErrUnknownTopic)
	}
	for _, log := range topic.Partitions {
		log.retire()
		s.addOrphan(topic.Name, log.name)
	}
	return s.purge(name)
}

func (s *Store) topicToChange(name string) (*Topic, error) {
	if s.closing.Load() {
		return nil, ErrClosed
	}
	if topic := s.Topic(name); topic != nil {
		return topic, nil
	}
	return nil, fmt.Errorf("%w: %s", ErrUnknownTopic, name)
}

// nextTopic returns the snapshot that follows old. Its new logs are empty.
func (s *Store) nextTopic(old *Topic, partitions int, configs map[string]string) (*Topic, error) {
	if partitions < 1 || partitions > MaxPartitions {
		return nil, fmt.Errorf("%w: want 1 to %d, not %d", ErrInvalidPartitions, MaxPartitions, partitions)
	}
	config, err := s.options.Defaults.With(configs)
	if err != nil {
		return nil, err
	}
	topic := &Topic{Name: old.Name, ID: old.ID, Configs: maps.Clone(configs), Config: config, Partitions: slices.Clone(old.Partitions)}
	for index := len(old.Partitions); index < partitions; index++ {
		topic.Partitions = append(topic.Partitions, newLog(s, topic, index))
	}
	return topic, nil
}

func (s *Store) saveTopic(old *Topic, partitions int, configs map[string]string) (*Topic, error) {
	topic, err := s.nextTopic(old, partitions, configs)
	if err != nil {
		return nil, err
	}
	added := topic.Partitions[len(old.Partitions):]
	err = inParallel(s.withDirectories(topic.Name, added), (*Log).recover)
	if err == nil {
		err = writeJSON(s.files, s.cataloguePath(topic.Name+topicSuffix), s.cataloguePath(pendingName), fileOf(topic))
	}
	if err != nil {
		for _, log := range added {
			log.retire()
		}
		if len(old.Partitions) == 0 {
			// The file may be in place. It is harmless there, but would be a surprise at the next start.
			_ = s.files.Remove(s.cataloguePath(topic.Name + topicSuffix))
		}
		return nil, s.fault("save topic", topic.Name, err)
	}
	s.publish(topic)
	return topic, nil
}

// withDirectories returns those of a topic's new logs that have a directory to recover.
func (s *Store) withDirectories(topic string, logs []*Log) []*Log {
	return slices.DeleteFunc(slices.Clone(logs), func(log *Log) bool { return !s.orphans[topic][log.name] })
}

func (s *Store) addOrphan(topic, partition string) {
	if s.orphans[topic] == nil {
		s.orphans[topic] = map[string]bool{}
	}
	s.orphans[topic][partition] = true
}

func (s *Store) publish(topic *Topic) {
	for _, log := range topic.Partitions {
		log.config.Store(&topic.Config)
		delete(s.orphans[topic.Name], log.name)
	}
	if len(s.orphans[topic.Name]) == 0 {
		delete(s.orphans, topic.Name)
	}
	s.names[s.collisionKey(topic.Name)] = topic.Name
	s.byID.Store(topic.ID, topic)
	s.byName.Store(topic.Name, topic)
}

// purge removes a deleted topic's files. Each step is durable before the next
// begins, and the name cannot be used again until the last is.
func (s *Store) purge(name string) error {
	steps := []func() error{
		func() error { return s.files.SyncDirectory(s.path(catalogueName)) },
		func() error { return s.removePartitions(name) },
		func() error { return s.files.SyncDirectory(s.options.Directory) },
		func() error { return removeFile(s.files, s.cataloguePath(name+deletedSuffix)) },
		func() error { return s.files.SyncDirectory(s.path(catalogueName)) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return s.fault("remove the files of deleted topic", name, err)
		}
	}
	delete(s.deleting, s.collisionKey(name))
	return nil
}

func (s *Store) removePartitions(name string) error {
	if s.Topic(name) != nil {
		return nil // its file was put back by hand, so the directories are wanted
	}
	for _, partition := range slices.Sorted(maps.Keys(s.orphans[name])) {
		if err := removeDirectory(s.files, s.path(partition)); err != nil {
			return err
		}
	}
	delete(s.orphans, name)
	return nil
}

func topicOfPartition(entry filesystem.Entry) (topic string, ok bool) {
	dash := strings.LastIndexByte(entry.Name, '-')
	_, err := strconv.ParseUint(entry.Name[dash+1:], 10, 31)
	if !entry.Directory || dash < 1 || err != nil {
		return "", false
	}
	return entry.Name[:dash], true
}

func (s *Store) loadCatalogue() error {
	entries, err := s.files.List(s.options.Directory)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if topic, ok := topicOfPartition(entry); ok {
			s.addOrphan(topic, entry.Name)
		}
	}
	files, err := s.listCatalogue()
	if err != nil {
		return err
	}
	var topics []*Topic
	var logs []*Log
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name, deletedSuffix); ok {
			s.deleting[s.collisionKey(name)] = name
		} else if name, ok := strings.CutSuffix(file.Name, topicSuffix); ok {
			topic, err := s.readTopic(name)
			if err != nil {
				return fmt.Errorf("%s/%s: %w", catalogueName, file.Name, err)
			}
			topics, logs = append(topics, topic), append(logs, s.withDirectories(name, topic.Partitions)...)
		}
	}
	err = inParallel(logs, (*Log).recover)
	for _, topic := range topics {
		s.publish(topic) // also after an error, so that Open finds the files to close
	}
	if err != nil {
		return err
	}
	for _, name := range s.deleting {
		_ = s.purge(name) // logged, and tried again before the name is used
	}
	for _, topic := range slices.Sorted(maps.Keys(s.orphans)) {
		for _, name := range slices.Sorted(maps.Keys(s.orphans[topic])) {
			s.options.Logger.Warn().Str("partition", name).Msg("a directory belongs to no topic; create the topic to serve its records")
		}
	}
	return nil
}

// listCatalogue also syncs what it lists: a killed process may have left
// changes that are visible but not durable, and we are about to build on them.
func (s *Store) listCatalogue() ([]filesystem.Entry, error) {
	path := s.path(catalogueName)
	if err := ignore(s.files.MakeDirectory(path), fs.ErrExist); err != nil {
		return nil, err
	}
	for _, directory := range []string{s.options.Directory, path} {
		if err := s.files.SyncDirectory(directory); err != nil {
			return nil, err
		}
	}
	return s.files.List(path)
}

func (s *Store) readTopic(name string) (*Topic, error) {
	if err := CheckTopicName(name); err != nil {
		return nil, err
	}
	contents, err := readFile(s.files, s.cataloguePath(name+topicSuffix))
	if err != nil {
		return nil, err
	}
	var file topicFile
	if err := json.Unmarshal(contents, &file); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	id, err := topicnames.ParseID(file.ID)
	if err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	topic, err := s.nextTopic(&Topic{Name: name, ID: id}, file.Partitions, file.Configs)
	if err != nil {
		return nil, err
	}
	var epoch int32
	for index, log := range topic.Partitions {
		epoch = max(epoch, file.CreatedIn[index])
		log.createdIn = epoch
		log.placeNext()
	}
	return topic, nil
}
