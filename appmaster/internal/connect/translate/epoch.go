package translate

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/proto/spark"
)

// epoch is the frames that a script made between two changes of the settings that a frame keeps. Their plan ids are below end.
type epoch struct {
	end   int64
	fixed settings.Fixed
}

// FramesMade says how many plan ids a script has used. Call it before anything that may change a setting.
func (s *Session) FramesMade(count int64) {
	now := epoch{count, s.Settings().Fixed()}
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.epochs) - 1; last >= 0 && s.epochs[last].fixed == now.fixed {
		s.epochs[last].end = max(s.epochs[last].end, count)
	} else {
		s.epochs = append(s.epochs, now)
	}
}

// fixedFor returns the settings of when a relation was made, as far as that is known.
func (s *Session) fixedFor(m *spark.RelationCommon) settings.Fixed {
	now := s.Settings().Fixed()
	s.mu.Lock()
	defer s.mu.Unlock()
	if m != nil && m.PlanId != nil {
		if i := slices.IndexFunc(s.epochs, func(e epoch) bool { return *m.PlanId < e.end }); i >= 0 {
			return s.epochs[i].fixed
		}
	}
	return now
}

// fix has the relation that is being translated keep its settings, as it does without Spark Connect.
func (r *Request) fix(tree *ast.Relation) *ast.Relation {
	if !r.session.BindNames {
		return tree
	}
	return tree.MadeWith(r.fixed)
}
