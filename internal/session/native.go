package session

import (
	"slices"

	"github.com/eddy/eddy/internal/wire"
)

// native is the encoding that docs/protocol.md describes.
type native struct {
	chain wire.Chain
	// order spans the connection for a client with Eddy's extensions. Any other
	// sends a failed mutation again only if it was in a batch.
	order order
}

// New returns an anonymous session in the sync protocol.
func New(host *Host, link Link) *Session {
	s := newSession(host, link, new(native))
	s.listen([]string{everyTopic})
	return s
}

func (n *native) decode(s *Session, text []byte) error {
	m, err := wire.Parse[wire.ClientMessage](text)
	if err != nil {
		return err
	}
	var kept *order
	if n.chain.Patches {
		kept = &n.order
	}
	switch m.Type {
	case wire.TypeConnect:
		// Features say what the client can read, so they need not wait their turn.
		if n.chain.Features = m.Connect.Features; n.chain.Patches && slices.Contains(s.topics, everyTopic) {
			s.listen(nil)
		}
		if m.Connect.IsHandshake() {
			s.enqueue(handshake{m.Connect.Held, m.Connect.Acked})
		}
	case wire.TypeModifyQuerySet:
		s.enqueueModification((*modification)(&m.QuerySetChange))
	case wire.TypeMutation:
		s.enqueue(mutation{Call: &m.Call, order: kept, lasting: !n.chain.Patches})
	case wire.TypeMutationBatch:
		if kept == nil {
			kept = new(order)
		}
		cut := new(bool)
		for i := range m.Entries {
			s.enqueue(mutation{Call: &m.Entries[i], order: kept, cut: cut, lasting: !n.chain.Patches})
		}
	case wire.TypeAction:
		s.enqueue(action{&m.Call})
	case wire.TypeSetAuth:
		if m.Token == nil {
			m.Token = new("")
		}
		s.enqueueSignIn(signIn{token: *m.Token})
	case wire.TypeListen:
		s.enqueue(listening(m.Topics))
	case wire.TypePublish:
		s.enqueue(publication(m.Publish))
	}
	return nil
}

func (n *native) step(out *Scratch, step step) {
	t := &out.transition
	t.Begin(&n.chain)
	for _, id := range step.removed {
		t.Remove(id)
	}
	for _, update := range step.updates {
		t.Update(&update.Subscription.Tag.(*subscription).held, update.Version, update.Pin)
	}
	t.Finish(&out.Frames, wire.Version{QuerySet: n.chain.Version.QuerySet + step.answered, TS: step.ts}, step.owed)
}

func (*native) mutated(out *Scratch, response wire.Response) { out.Frames.MutationResponse(response) }

func (*native) acted(out *Scratch, response wire.Response) { out.Frames.ActionResponse(response) }

func (*native) ruled(out *Scratch, deploymentID string, held []wire.Stamp, receipts []wire.Receipt) {
	out.Frames.ConnectAck(deploymentID, held, receipts)
}

func (n *native) signedIn(out *Scratch, grant Grant) {
	if n.chain.Patches {
		out.Frames.AuthAck(grant.Caller.Subject, grant.Expiry)
	}
}

func (n *native) tokenRefused(out *Scratch, why wire.Failure, _ bool) error {
	if n.chain.Patches {
		out.Frames.AuthError(why)
	}
	return nil
}

func (*native) broadcast(out *Scratch, b *broadcast) { out.Frames.Broadcast(b.Publish, b.sender) }

func (n *native) broadcastRefused(out *Scratch, topic string, why wire.Failure) {
	if n.chain.Patches {
		out.Frames.BroadcastError(topic, why)
	}
}

func (n *native) ping(out *Scratch) {
	if n.chain.Patches {
		out.Frames.Ping()
	}
}

func (*native) fatal(out *Scratch, why wire.Failure) { out.Frames.Fatal(why) }

func (*native) closed() {}
