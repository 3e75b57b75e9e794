//go:build linux

package main

import (
	"fmt"
	"slices"

	"github.com/eddy/eddy/bench/internal/client"
)

const (
	// filler is the body of a row that no write has marked: 60 characters.
	filler = "The river runs fast in the middle and turns back at the bank"
	// seedRows is the most rows that one mutation inserts. Servers limit them.
	seedRows = 1000

	commentsPerPost   = 5
	commentsPerAuthor = 2
	// postAuthors write the posts of every board, so all feeds read their rows.
	postAuthors = 20
)

// body returns a body of the usual length that starts with marker.
func body(marker string) string { return marker + filler[len(marker):] }

// A room is a chat room and the ids of the messages it was made with.
type room struct {
	name string
	ids  []string
}

func (r room) list() client.Call {
	return client.Call{Path: "chat:list", Args: client.Args{"room": r.name}}
}

func (r room) latest() client.Call {
	return client.Call{Path: "chat:latest", Args: client.Args{"room": r.name, "n": 50}}
}

func (r room) count() client.Call {
	return client.Call{Path: "chat:count", Args: client.Args{"room": r.name}}
}

func (r room) send(body string) client.Call {
	return client.Call{Path: "chat:send", Args: client.Args{"room": r.name, "author": "bench", "body": body}}
}

func edit(id, marker string) client.Call {
	return client.Call{Path: "chat:edit", Args: client.Args{"id": id, "body": body(marker)}}
}

func rename(user, name string) client.Call {
	return client.Call{Path: "blog:rename", Args: client.Args{"id": user, "name": name}}
}

// emptyRooms names n rooms that have no messages yet.
func (t *trial) emptyRooms(n int) []room {
	return generate(n, func(int) room { return room{name: t.newName()} })
}

// rooms makes n rooms of size messages each.
func (t *trial) rooms(n, size int) []room { return t.seed("chat:seed", n, size) }

// seed makes n rooms of size rows each with the mutation at path. A size above
// seedRows must be a multiple of it.
func (t *trial) seed(path string, n, size int) []room {
	names := generate(n, func(int) string { return t.newName() })
	// A large room is named several times, and filled in parts.
	count := min(size, seedRows)
	parts := generate(n*size/count, func(i int) string { return names[i*count/size] })
	batches := slices.Collect(slices.Chunk(parts, seedRows/count))
	ids := slices.Concat(setUp[[]string](t, len(batches), func(i int) client.Call {
		return client.Call{Path: path, Args: client.Args{"rooms": batches[i], "count": count, "body": filler}}
	})...)
	t.check("ids returned by "+path, len(ids), n*size)
	if t.Err() != nil {
		ids = make([]string, n*size)
	}
	return generate(n, func(i int) room { return room{names[i], ids[i*size:][:size]} })
}

// users makes n users and returns their ids.
func (t *trial) users(n int) []string {
	return setUp[string](t, n, func(i int) client.Call {
		name := fmt.Sprintf("user %05d", i)
		return client.Call{Path: "blog:user", Args: client.Args{"name": name, "email": fmt.Sprintf("u%d@example.com", i)}}
	})
}

// A board is a blog, with the users who comment there and nowhere else.
type board struct {
	name       string
	commenters []string
}

func (b board) feed() client.Call {
	return client.Call{Path: "blog:feed", Args: client.Args{"board": b.name}}
}

// board makes a board of n posts by authors, and their comments.
func (t *trial) board(n int, authors []string) board {
	b := board{t.newName(), t.users(n * commentsPerPost / commentsPerAuthor)}
	posts := setUp[string](t, n, func(i int) client.Call {
		return client.Call{Path: "blog:post", Args: client.Args{"board": b.name, "authorId": cycle(authors, i), "title": filler}}
	})
	setUp[string](t, n*commentsPerPost, func(i int) client.Call {
		args := client.Args{"postId": posts[i/commentsPerPost], "authorId": cycle(b.commenters, i), "body": filler}
		return client.Call{Path: "blog:comment", Args: args}
	})
	return b
}

// blog makes the 20 boards of 20 posts that join and irrelevant share.
func (t *trial) blog() (boards []board, authors []string) {
	authors = t.users(postAuthors)
	return generate(20, func(int) board { return t.board(20, authors) }), authors
}

// watchFeeds returns 10 watchers for each board.
func (t *trial) watchFeeds(boards []board) [][]*client.Client {
	return t.watchGroups(len(boards), 10, func(i int) []client.Call { return []client.Call{boards[i].feed()} })
}

// watchGroups returns n groups of watchers. Those in a group share queries.
func (t *trial) watchGroups(n, size int, calls func(group int) []client.Call) [][]*client.Client {
	watchers := t.watch(n*size, func(i int) []client.Call { return calls(i / size) })
	return slices.Collect(slices.Chunk(watchers, size))
}
