package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/go-openapi/runtime/middleware"
	"github.com/weaviate/weaviate/adapters/handlers/rest/operations"
	taskops "github.com/weaviate/weaviate/adapters/handlers/rest/operations/distributed_tasks"
	"github.com/weaviate/weaviate/cluster/distributedtask"
	"github.com/weaviate/weaviate/cluster/proto/api"
	"github.com/weaviate/weaviate/entities/models"
	tasklisting "github.com/weaviate/weaviate/usecases/distributedtask"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// withoutJournal is the header by which a follower tells its leader that the host
// is asking for its own tasks.
const withoutJournal = "drover-without-journal"

// taskLists puts the journal back into the lists of tasks that somebody outside
// may read: GET /v1/tasks, and what a leader tells a follower that runs an earlier
// Drover, or none.
type taskLists struct {
	// tasks is nil until the host has started, and has every task itself till then.
	tasks atomic.Pointer[taskStore]
}

// listing is one GET /v1/tasks, in its request's context.
type listing struct {
	// fromLeader says that another node has answered it, journal included.
	fromLeader atomic.Bool
}

type listingKey struct{}

func (l *taskLists) serve(hostAPI *operations.WeaviateAPI, h *Host) error {
	handler, _ := hostAPI.HandlerFor(http.MethodGet, "/tasks")
	route, ok := handler.(*taskops.DistributedTasksGet)
	if !ok {
		return errors.New("the handler of GET /v1/tasks is not of the known type")
	}
	l.tasks.Store(h.tasks)
	hosts := route.Handler
	ours := tasklisting.NewHandler(h.state.Authorizer, h.tasks)
	route.Handler = taskops.DistributedTasksGetHandlerFunc(func(p taskops.DistributedTasksGetParams, who *models.Principal) middleware.Responder {
		var asked listing
		p.HTTPRequest = p.HTTPRequest.WithContext(context.WithValue(p.HTTPRequest.Context(), listingKey{}, &asked))
		answer := hosts.Handle(p, who)
		listed, ok := answer.(*taskops.DistributedTasksGetOK)
		if !ok || asked.fromLeader.Load() {
			return answer
		}
		journal, err := ours.ListTasks(p.HTTPRequest.Context(), who)
		if err != nil {
			return taskops.NewDistributedTasksGetInternalServerError().WithPayload(&models.ErrorResponse{Error: []*models.ErrorResponseErrorItems0{{Message: err.Error()}}})
		}
		if len(journal[taskNamespace]) > 0 {
			listed.Payload[taskNamespace] = journal[taskNamespace]
		}
		return listed
	})
	return nil
}

func listsTasks(request any) bool {
	query, ok := request.(*api.QueryRequest)
	return ok && query.GetType() == api.QueryRequest_TYPE_DISTRIBUTED_TASK_LIST
}

// askForTasks intercepts a follower's query for the tasks.
func askForTasks(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	asked, forRoute := ctx.Value(listingKey{}).(*listing)
	if listsTasks(request) && !forRoute {
		ctx = metadata.AppendToOutgoingContext(ctx, withoutJournal, "true")
	}
	err := invoke(ctx, method, request, reply, conn, options...)
	if listsTasks(request) && forRoute && err == nil {
		asked.fromLeader.Store(true)
	}
	return err
}

// answer intercepts that query on the leader.
func (l *taskLists) answer(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	response, err := handler(ctx, request)
	answer, ok := response.(*api.QueryResponse)
	tasks := l.tasks.Load()
	if err != nil || !ok || tasks == nil || !listsTasks(request) || len(metadata.ValueFromIncomingContext(ctx, withoutJournal)) > 0 {
		return response, err
	}
	listed := distributedtask.ListDistributedTasksResponse{Tasks: map[string][]*distributedtask.Task{}}
	if err := json.Unmarshal(answer.GetPayload(), &listed); err != nil {
		return nil, fmt.Errorf("add Drover's journal to the list of tasks: %w", err)
	}
	if journal := tasks.list(); len(journal) > 0 {
		listed.Tasks[taskNamespace] = journal
	}
	answer.Payload, err = json.Marshal(listed)
	return answer, err
}

// ListDistributedTasks is a distributedtask.TaskLister of the journal alone.
func (s *taskStore) ListDistributedTasks(context.Context) (map[string][]*distributedtask.Task, error) {
	return map[string][]*distributedtask.Task{taskNamespace: s.list()}, nil
}

// list returns copies of the journal's tasks, newest first.
func (s *taskStore) list() (tasks []*distributedtask.Task) {
	s.each(func(task *distributedtask.Task) { tasks = append(tasks, task.Clone()) })
	slices.SortFunc(tasks, func(a, b *distributedtask.Task) int { return cmp.Compare(b.Version, a.Version) })
	return tasks
}
