// A disk that can fail and lose power, for LD_PRELOAD on Linux. disk.py drives it.
//
// It watches the files under $FAULTY_DATA, and keeps in $FAULTY_IMAGE what a sync has made durable:
//
//   synced/INODE   a file's bytes at its last sync
//   live/INODE     a link to the file, so that its number is never used again
//   folders/INODE  an empty file that stands in for a folder, which cannot be linked; its own inode is the folder's ID
//   names/ID       "file INODE NAME" or "folder ID NAME" for each entry of a folder at that folder's last sync
//   rooted         exists once the data folder's parent has been synced
//   fault          "ERRNO CALL TEXT" makes that call fail for each path that holds the text
//
// CALL is write, read, sync, or drop: a sync that fails and also forgets the unsynced bytes, as Linux may.
// No real sync is made.

#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct {
    char text[PATH_MAX];
} Path;

static const char *data;
static int image = -1;
// A rename must not fall in the middle of a listing.
static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t bytes_lock = PTHREAD_MUTEX_INITIALIZER;

static int must(long result, const char *what) {
    if (result < 0) {
        perror(what);
        abort();
    }
    return (int)result;
}

__attribute__((constructor)) static void start(void) {
    image = must(open(getenv("FAULTY_IMAGE"), O_DIRECTORY | O_CLOEXEC), "FAULTY_IMAGE");
    data = getenv("FAULTY_DATA");
}

static Path numbered(const char *folder, unsigned long number) {
    Path path;
    snprintf(path.text, sizeof path.text, "%s/%lu", folder, number);
    return path;
}

static Path path_of(int file) {
    Path path;
    ssize_t length = readlink(numbered("/proc/self/fd", file).text, path.text, sizeof path.text - 1);
    path.text[length < 0 ? 0 : length] = 0;
    return path;
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

// Sets errno if so.
static bool fails(int file, const char *call) {
    int order = data ? openat(image, "fault", O_RDONLY | O_CLOEXEC) : -1;
    if (order < 0) return false;
    char line[256] = {0}, failing[16], text[128];
    int number;
    bool is_valid = read(order, line, sizeof line - 1) > 0 && sscanf(line, "%d %15s %127s", &number, failing, text) == 3;
    close(order);
    if (!is_valid || strcmp(failing, call) != 0) return false;
    Path path = path_of(file);
    if (!starts_with(path.text, data) || !strstr(path.text + strlen(data), text)) return false;
    errno = number;
    return true;
}

// Zero if the file has been deleted.
static ino_t pin(int file) {
    struct stat status;
    must(fstat(file, &status), "fstat");
    Path source = numbered("/proc/self/fd", file), target = numbered("live", status.st_ino);
    bool is_pinned = linkat(AT_FDCWD, source.text, image, target.text, AT_SYMLINK_FOLLOW) == 0 || errno == EEXIST;
    return is_pinned ? status.st_ino : 0;
}

// Overwrites in place, so that a kill in the middle is like a power cut in the middle of a sync.
static off_t copy(int from, int to) {
    off_t offset = 0;
    while (must(sendfile(to, from, &offset, 1 << 30), "sendfile") > 0) {}
    return offset;
}

static void sync_bytes(int file, bool drops) {
    ino_t inode = pin(file);
    if (!inode) return;
    pthread_mutex_lock(&bytes_lock);
    int live = must(openat(image, numbered("live", inode).text, O_RDWR | O_CLOEXEC), "live");
    int synced = must(openat(image, numbered("synced", inode).text, O_RDWR | O_CREAT | O_CLOEXEC, 0644), "synced");
    if (drops) {
        struct stat status;
        must(fstat(live, &status), "fstat");
        must(ftruncate(live, copy(synced, live)), "ftruncate");
        must(ftruncate(live, status.st_size), "ftruncate");
    } else {
        must(ftruncate(synced, copy(live, synced)), "ftruncate");
    }
    close(live);
    close(synced);
    pthread_mutex_unlock(&bytes_lock);
}

// Unlike its inode number, a folder's ID is never used again. The caller holds names_lock.
static ino_t folder_id(int folder) {
    struct stat status;
    must(fstat(folder, &status), "fstat");
    Path path = numbered("folders", status.st_ino);
    int stand_in = must(openat(image, path.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0644), "folders");
    ino_t id = pin(stand_in);
    close(stand_in);
    return id;
}

static void sync_names(int synced) {
    DIR *folder = opendir(numbered("/proc/self/fd", synced).text);
    if (!folder) return;
    pthread_mutex_lock(&names_lock);
    int names = must(openat(image, "names.next", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644), "names");
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        int file = openat(dirfd(folder), entry->d_name, O_PATH | O_CLOEXEC);
        if (file < 0) continue;
        bool is_folder = entry->d_type == DT_DIR;
        unsigned long number = is_folder ? folder_id(file) : pin(file);
        if (number) dprintf(names, "%s %lu %s\n", is_folder ? "folder" : "file", number, entry->d_name);
        close(file);
    }
    closedir(folder);
    close(names);
    must(renameat(image, "names.next", image, numbered("names", folder_id(synced)).text), "names");
    pthread_mutex_unlock(&names_lock);
}

int fsync(int file) {
    struct stat status;
    if (fstat(file, &status) < 0 || fails(file, "sync")) return -1;
    if (fails(file, "drop")) {
        int number = errno;
        if (S_ISREG(status.st_mode)) sync_bytes(file, true);
        errno = number;
        return -1;
    }
    Path path = path_of(file);
    if (S_ISREG(status.st_mode)) {
        if (starts_with(path.text, data)) sync_bytes(file, false);
    } else if (starts_with(path.text, data)) {
        sync_names(file);
    } else if (starts_with(data, path.text) && data + strlen(path.text) == strrchr(data, '/')) {
        close(must(openat(image, "rooted", O_WRONLY | O_CREAT | O_CLOEXEC, 0644), "rooted"));
    }
    return 0;
}

int fdatasync(int file) {
    return fsync(file);
}

int rename(const char *from, const char *to) {
    pthread_mutex_lock(&names_lock);
    int result = renameat(AT_FDCWD, from, AT_FDCWD, to);
    pthread_mutex_unlock(&names_lock);
    return result;
}

// A new folder may get the inode number of a deleted one, but must not get its ID.
int mkdir(const char *path, mode_t mode) {
    pthread_mutex_lock(&names_lock);
    struct stat status;
    int result = mkdirat(AT_FDCWD, path, mode);
    if (result == 0 && stat(path, &status) == 0) unlinkat(image, numbered("folders", status.st_ino).text, 0);
    pthread_mutex_unlock(&names_lock);
    return result;
}

ssize_t write(int file, const void *bytes, size_t count) {
    if (!fails(file, "write")) return syscall(SYS_write, file, bytes, count);
    // As on a disk that fills up, a part is written first.
    return count > 512 ? syscall(SYS_write, file, bytes, count - 512) : -1;
}

ssize_t pwrite(int file, const void *bytes, size_t count, off_t offset) {
    return fails(file, "write") ? -1 : syscall(SYS_pwrite64, file, bytes, count, offset);
}

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
    return pwrite(file, bytes, count, offset);
}

ssize_t pread(int file, void *bytes, size_t count, off_t offset) {
    return fails(file, "read") ? -1 : syscall(SYS_pread64, file, bytes, count, offset);
}

ssize_t pread64(int file, void *bytes, size_t count, off64_t offset) {
    return pread(file, bytes, count, offset);
}
