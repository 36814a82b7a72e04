package dag

import (
	"cmp"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/appmaster/task"
)

// move is of a map output if it has a stage, else of a cached block.
type move struct {
	stage    *Stage
	position int
	from     Output

	block  task.Block
	holder *executor

	id    AttemptID
	to    *executor
	tries int
}

// evacuation knows which executors are leaving, and what data has to be moved. The decommissioner moves it.
type evacuation struct {
	round     *round
	graph     *stageGraph
	executors *executorTable

	// leavers has every executor that is leaving, and may have some that no longer are.
	leavers []*executor
	// moves have yet to start. Each is checked again when its turn comes.
	moves []*move
}

func (ev *evacuation) retire(e *executor, reason string, keepOutputs, keepBlocks bool) {
	ev.executors.setState(e, leaving)
	e.reason, e.keepOutputs, e.keepBlocks = reason, keepOutputs, keepBlocks
	ev.leavers = append(ev.leavers, e)
	if e.outputs > 0 {
		ev.evacuate(Server{e.node.name, e.id})
	}
	if keepBlocks {
		for _, block := range slices.SortedFunc(maps.Keys(e.blocks), func(a, b task.Block) int {
			return cmp.Or(cmp.Compare(a.Dataset, b.Dataset), cmp.Compare(a.Partition, b.Partition))
		}) {
			ev.moves = append(ev.moves, &move{block: block, holder: e})
		}
	}
}

func (ev *evacuation) isEvacuated(server Server) bool {
	if server.Executor != 0 {
		e := ev.executors.byID[server.Executor]
		return e != nil && e.state == leaving && e.keepOutputs
	}
	return server.Node != "" && ev.executors.nodes[server.Node].draining && ev.round.config.migrateShuffle
}

func (ev *evacuation) evacuate(server Server) {
	if ev.isEvacuated(server) {
		ev.graph.eachOutputAt(server.is, func(st *Stage, position int) {
			ev.moves = append(ev.moves, &move{stage: st, position: position})
		})
	}
}
