//go:build linux

package main

import (
	"slices"
	"strings"
	"testing"
)

func TestPolicyRunsOnlyWhenNamed(t *testing.T) {
	isPolicy := func(s *scenario) bool { return s.name == "policy" }
	if all, err := chooseScenarios(nil); err != nil || len(all) == 0 || slices.ContainsFunc(all, isPolicy) {
		t.Errorf("by default: got %d scenarios and error %v, want all but policy", len(all), err)
	}
	if named, err := chooseScenarios([]string{"policy", "hot"}); err != nil || len(named) != 2 || !isPolicy(named[0]) {
		t.Errorf("by name: got %d scenarios and error %v, want policy and hot", len(named), err)
	}
	if _, err := chooseScenarios([]string{"hot", "--json"}); err == nil {
		t.Error("an unknown name was accepted")
	}
}

func TestBodiesHaveSixtyCharactersAndOnlyTheirOwnMarker(t *testing.T) {
	var tr trial
	first := tr.newMarker()
	for range 1000 {
		marker := tr.newMarker()
		if b := body(marker); len(b) != 60 || !strings.Contains(b, marker) || strings.Contains(b, first) {
			t.Fatalf("body(%q) = %q", marker, b)
		}
	}
}
