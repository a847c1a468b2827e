package authority

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"countersign/internal/api/spell"
	"countersign/models"
)

type snapshotSlot struct {
	loading sync.Mutex
	latest  atomic.Pointer[Snapshot]
	rows    sharedRead
}

// Remembered may be out of date, so only a commit can act on it.
func (s *Service) Remembered(ctx context.Context, workspace string) (*Snapshot, error) {
	if slot, ok := s.snapshots.Load(workspace); ok {
		if auth := slot.(*snapshotSlot).latest.Load(); auth != nil && auth.unreadable == nil {
			return auth, nil
		}
	}
	return s.Current(ctx, workspace)
}

// Current reflects every change that was acknowledged before the call.
func (s *Service) Current(ctx context.Context, workspace string) (*Snapshot, error) {
	if spell.Out(workspace) != workspace {
		return nil, models.ErrNotFound
	}
	row, err := s.currentRow(ctx, workspace)
	if err != nil {
		return nil, err
	}
	return s.At(ctx, row)
}

// currentForOperator is Current even where the stored policy cannot be read, so that nothing locks the operator out.
func (s *Service) currentForOperator(ctx context.Context, workspace string) (*Snapshot, error) {
	auth, err := s.Current(ctx, workspace)
	if IsUnreadable(err) {
		return auth, nil
	}
	return auth, err
}

func (s *Service) At(ctx context.Context, row *models.Workspace) (*Snapshot, error) {
	auth, err := s.latestAt(ctx, row)
	if err != nil {
		return nil, err
	}
	return auth, auth.unreadable
}

func (s *Service) latestAt(ctx context.Context, row *models.Workspace) (*Snapshot, error) {
	stored, _ := s.snapshots.LoadOrStore(row.Name, &snapshotSlot{})
	slot := stored.(*snapshotSlot)
	if latest := slot.latest.Load(); latest != nil && latest.Epoch == row.Epoch {
		return latest, nil
	}
	slot.loading.Lock()
	defer slot.loading.Unlock()
	previous := slot.latest.Load()
	if previous != nil && previous.Epoch > row.Epoch {
		// Either the row is out of date, or the database was rolled back. In that case nothing of the old snapshot is reused.
		var err error
		if row, err = models.FindWorkspace(s.db.Read(ctx), row.Name); err != nil {
			return nil, err
		} else if previous.Epoch > row.Epoch {
			previous = nil
		}
	}
	if previous != nil && previous.Epoch == row.Epoch {
		return previous, nil
	}
	auth, err := loadSnapshot(s.db.Read(ctx), row, previous)
	if err != nil {
		return nil, err
	}
	slot.latest.Store(auth)
	return auth, nil
}

const rowReadTimeout = 10 * time.Second

// sharedRead lets the requests that want a workspace's row at the same time share one query. Each gets the result of a
// query that began after it asked, so it misses no change that was acknowledged before then.
type sharedRead struct {
	mu      sync.Mutex
	running bool
	next    *rowRead // the query that those who came during the running one wait for
}

type rowRead struct {
	done chan struct{}
	row  *models.Workspace
	err  error
}

func (s *Service) currentRow(ctx context.Context, workspace string) (*models.Workspace, error) {
	slot, known := s.snapshots.Load(workspace)
	if !known {
		return models.FindWorkspace(s.db.Read(ctx), workspace)
	}
	shared := &slot.(*snapshotSlot).rows
	shared.mu.Lock()
	if shared.next == nil {
		shared.next = &rowRead{done: make(chan struct{})}
	}
	read, leads := shared.next, !shared.running
	shared.running = true
	shared.mu.Unlock()
	if leads {
		s.readRow(shared, workspace)
	}
	select {
	case <-read.done:
		return read.row, read.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// readRow makes the query that is next, and starts another if anyone has asked meanwhile. People wait for it too, so it
// uses their connections, and never more than one a workspace.
func (s *Service) readRow(shared *sharedRead, workspace string) {
	shared.mu.Lock()
	read := shared.next
	shared.next = nil
	shared.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), rowReadTimeout)
	defer cancel()
	read.row, read.err = models.FindWorkspace(s.db.People.Gorm.WithContext(ctx), workspace)
	close(read.done)

	shared.mu.Lock()
	defer shared.mu.Unlock()
	shared.running = shared.next != nil
	if shared.running {
		go s.readRow(shared, workspace)
	}
}
