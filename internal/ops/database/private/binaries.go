package private

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
)

const (
	oldestMajor = 15
	newestMajor = 18
	anyMajor    = 0
)

// installPlaces are where packages put the server's programs without putting them on PATH.
var installPlaces = []string{
	"/usr/lib/postgresql/*/bin", // Debian, Ubuntu
	"/usr/pgsql-*/bin",          // RPM
	"/usr/libexec/postgresql*",  // Alpine
	"/usr/local/pgsql/bin",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
}

var downloads = map[int]embedded.PostgresVersion{
	anyMajor: embedded.V18, 15: embedded.V15, 16: embedded.V16, 17: embedded.V17, 18: embedded.V18,
}

var versionLine = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// findBinaries returns the folder that holds the programs of one major version, or of any supported one.
func (c *Cluster) findBinaries(ctx context.Context, major int) (string, error) {
	for _, dir := range candidateFolders() {
		found, ok := c.majorIn(ctx, dir)
		if ok && (found == major || major == anyMajor && found >= oldestMajor) {
			return dir, nil
		}
	}
	if err := ctx.Err(); err != nil {
		return "", err
	}
	// Root downloads nothing: it would land in root's cache, where the server's account cannot run it.
	version, ok := downloads[major]
	if !ok || !c.Download || isRoot() {
		return "", notInstalled(major)
	}
	dir, err := download(ctx, version)
	if err != nil {
		return "", fmt.Errorf("%w (downloading it failed: %w)", notInstalled(major), err)
	}
	return dir, nil
}

// candidateFolders lists PATH's installation first, then the others, newest first.
func candidateFolders() []string {
	var dirs []string
	if program, err := exec.LookPath("postgres"); err == nil {
		program, err = filepath.EvalSymlinks(program)
		if err == nil {
			dirs = append(dirs, filepath.Dir(program))
		}
	}
	for _, pattern := range installPlaces {
		matches, _ := filepath.Glob(pattern) // fails only on a malformed pattern
		slices.Reverse(matches)
		dirs = append(dirs, matches...)
	}
	return dirs
}

// majorIn asks as the server's account, so that programs which it may not run are passed over.
func (c *Cluster) majorIn(ctx context.Context, dir string) (int, bool) {
	out, err := c.account.command(ctx, filepath.Join(dir, "postgres"), "--version").Output()
	match := versionLine.FindSubmatch(out)
	if err != nil || match == nil {
		return 0, false
	}
	major, err := strconv.Atoi(string(match[1]))
	return major, err == nil
}

func download(ctx context.Context, version embedded.PostgresVersion) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	provider := embedded.DownloadProvider{CacheDir: filepath.Join(cache, "countersign", "postgres"), Offline: true}
	request := embedded.BinaryRequest{Version: version, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH}
	installed, err := provider.Acquire(ctx, request)
	if err != nil {
		slog.Info("PostgreSQL is not installed, so it is being downloaded", "version", version, "into", provider.CacheDir)
		provider.Offline = false
		installed, err = provider.Acquire(ctx, request)
		if err != nil {
			return "", err
		}
	}
	// The lease only guards against pruning the cache, which nothing here does.
	return filepath.Join(installed.Dir, "bin"), installed.Release()
}

func notInstalled(major int) error {
	if major == anyMajor {
		return fmt.Errorf("the server programs of PostgreSQL %d or newer were not found: %s",
			oldestMajor, installAdvice("postgresql", "postgresql-server", newestMajor))
	}
	return fmt.Errorf("the cluster was made by PostgreSQL %d, whose server programs were not found; the data is untouched: %s",
		major, installAdvice(fmt.Sprintf("postgresql-%d", major), fmt.Sprintf("postgresql%d-server", major), major))
}

func installAdvice(deb, rpm string, brew int) string {
	return fmt.Sprintf("run `apt-get install %s`, `dnf install %s` or `brew install postgresql@%d`, or put their folder on PATH",
		deb, rpm, brew)
}
