package client

import (
	"reflect"
	"testing"
)

func TestRemember(t *testing.T) {
	queries := []Query{{ID: 1, Hash: "kept"}, {ID: 2, Hash: "old"}, {ID: 3, Hash: "old"}}
	answer := []byte(`{"type":"Transition","endVersion":{"querySet":1,"ts":40},"modifications":[
		{"type":"AnyKindOfResult","queryId":2,"hash":"new"},
		{"type":"QueryUnchanged","queryId":1},
		{"type":"QueryUpdated","queryId":3,"value":[]}]}`)
	if err := Remember(queries, answer); err != nil {
		t.Fatal(err)
	}
	want := []Query{{ID: 1, Hash: "kept", SinceTS: 40}, {ID: 2, Hash: "new", SinceTS: 40}, {ID: 3, SinceTS: 40}}
	if !reflect.DeepEqual(queries, want) {
		t.Errorf("got %+v, want %+v", queries, want)
	}
	if err := Remember([]Query{{ID: 4}}, answer); err == nil {
		t.Error("a query without an answer went unnoticed")
	}
}
