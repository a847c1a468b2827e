package masking

import (
	"slices"

	"countersign/internal/rules/arguments"
)

// Paths reads paths as a record holds them.
func Paths(stored [][]string) (paths []arguments.Path) {
	for _, path := range stored {
		paths = append(paths, path)
	}
	return paths
}

// AddPaths adds to a record's paths those that it lacks.
func AddPaths(stored [][]string, more []arguments.Path) [][]string {
	for _, path := range more {
		if !slices.ContainsFunc(stored, func(known []string) bool { return path.Equal(known) }) {
			stored = append(slices.Clip(stored), path)
		}
	}
	return stored
}

// WithoutPaths gives those of a record's paths that are not among some others.
func WithoutPaths(stored [][]string, others []arguments.Path) (rest [][]string) {
	for _, path := range stored {
		if !slices.ContainsFunc(others, arguments.Path(path).Equal) {
			rest = append(rest, path)
		}
	}
	return rest
}
