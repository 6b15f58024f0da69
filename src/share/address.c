#include "share/address.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/linux.h"
#include "share/message.h"

#include <hawser/client.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

bool address_covers(const char *variable)
{
    /* The last three configure libraries that are preloaded to redirect a program. */
    static const char *const prefixes[] = {"LD_PRELOAD=",  "HOSTALIASES=", "LOCALDOMAIN=",
                                           "RES_OPTIONS=", "TORSOCKS_",    "PROXYCHAINS_",
                                           "NSS_WRAPPER_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (strncmp(variable, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return false;
}

/* It only keeps one user's own pools apart, and starting libcrypto would be felt. */
static uint64_t identity(void)
{
    /* Messages carry readings of the clock, so that too must be the same. */
    static const char *const namespaces[] = {"net", "mnt", "user", "time"};
    uint64_t hash = hash_text(MESSAGE_VERSION, hawser_version());
    for (size_t i = 0; i < COUNT_OF(namespaces); i++) {
        uint64_t id = linux_namespace(namespaces[i]);
        hash = hash_bytes(hash, &id, sizeof id);
    }
    uint64_t sum = hash; /* whatever their order */
    for (char **variable = environ; variable && *variable; variable++)
        sum += address_covers(*variable) ? hash_text(hash, *variable) : 0;
    return sum;
}

static bool is_private(const struct stat *status)
{
    return S_ISDIR(status->st_mode) && status->st_uid == geteuid() && !(status->st_mode & 077);
}

/* Nobody else could replace a folder that we made in it. */
static bool is_safe_parent(const struct stat *status)
{
    return S_ISDIR(status->st_mode) && (status->st_uid == geteuid() || status->st_uid == 0) &&
           (!(status->st_mode & S_IWOTH) || (status->st_mode & S_ISVTX));
}

static hawser_code not_private(const char *folder, hawser_error *error)
{
    return error_set(error, HAWSER_E_PERMISSION,
                     "%s is not a folder of yours alone; set " ADDRESS_VARIABLE " to one that is",
                     folder);
}

static const char *default_parent(void)
{
    static const char *const names[] = {"XDG_RUNTIME_DIR", "TMPDIR"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = getenv(names[i]);
        struct stat status;
        if (path && *path == '/' && stat(path, &status) == 0 && is_safe_parent(&status))
            return path;
    }
    return "/tmp";
}

hawser_code address_find(struct address *address, hawser_error *error)
{
    char here[PATH_MAX] = "", inner[32] = "";
    const char *path = getenv(ADDRESS_VARIABLE);
    struct stat status;
    bool named = path && *path;
    bool shared = named && stat(path, &status) == 0 && !is_private(&status);
    if (shared && !is_safe_parent(&status))
        return not_private(path, error);
    if (!named)
        path = default_parent();
    if (!named || shared)
        snprintf(inner, sizeof inner, "/hawser-%ju", (uintmax_t)geteuid());
    if (*path != '/' && !getcwd(here, sizeof here))
        return error_system(error, errno, "cannot find %s", path);
    /* A link that the user named is followed. One in the place of our own folder is not. */
    size_t size = (size_t)snprintf(address->folder, sizeof address->folder, "%s%s%s%s", here,
                                   *here ? "/" : "", path, inner);
    address->named = !*inner;
    if (size >= sizeof address->folder)
        return error_system(error, ENAMETOOLONG, "cannot use %s", path);
    snprintf(address->name, sizeof address->name, "pool-%016" PRIx64, identity());
    return HAWSER_OK;
}

static hawser_code open_folder(const struct address *address, int *fd, hawser_error *error)
{
    *fd = open(address->folder,
               O_RDONLY | O_DIRECTORY | O_CLOEXEC | (address->named ? 0 : O_NOFOLLOW));
    if (*fd < 0 && (errno == ENOTDIR || errno == ELOOP))
        return not_private(address->folder, error);
    if (*fd < 0)
        return error_system(error, errno, "cannot open %s", address->folder);
    struct stat status;
    if (fstat(*fd, &status) == 0 && is_private(&status))
        return HAWSER_OK;
    close(*fd);
    return not_private(address->folder, error);
}

/* A socket that is bound to the address, or connected to it; or -1, with errno. */
static int open_socket(const struct address *address, int folder_fd, bool binding)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    if ((size_t)snprintf(name.sun_path, sizeof name.sun_path, "%s/%s", address->folder,
                         address->name) >= sizeof name.sun_path)
        linux_path_within(name.sun_path, sizeof name.sun_path, folder_fd, address->name);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    const struct sockaddr *general = (const struct sockaddr *)&name;
    if (binding ? bind(fd, general, sizeof name) == 0 && listen(fd, SOMAXCONN) == 0
                : connect(fd, general, sizeof name) == 0)
        return fd;
    int number = errno;
    close(fd);
    errno = number;
    return -1;
}

static bool is_ours(int fd, pid_t *pid)
{
    uid_t user;
    return linux_peer(fd, &user, pid) && user == geteuid();
}

static hawser_code connect_within(const struct address *address, int folder_fd, int *fd, pid_t *pid,
                                  hawser_error *error)
{
    *fd = open_socket(address, folder_fd, false);
    if (*fd < 0 && (errno == ENOENT || errno == ECONNREFUSED))
        return error_set(error, HAWSER_E_NOT_FOUND, "no pool is running");
    if (*fd < 0)
        return error_system(error, errno, "cannot reach the pool in %s", address->folder);
    if (is_ours(*fd, pid))
        return HAWSER_OK;
    close(*fd);
    return error_set(error, HAWSER_E_PERMISSION, "another user listens on %s/%s; remove it",
                     address->folder, address->name);
}

hawser_code address_connect(const struct address *address, int *fd, pid_t *pid, hawser_error *error)
{
    int folder_fd;
    hawser_code code = open_folder(address, &folder_fd, error);
    if (code)
        return code;
    code = connect_within(address, folder_fd, fd, pid, error);
    close(folder_fd);
    return code;
}

static ino_t socket_inode(const struct address *address, int folder_fd)
{
    struct stat status;
    return fstatat(folder_fd, address->name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_ino : 0;
}

static hawser_code listen_locked(const struct address *address, struct listener *listener,
                                 hawser_error *error)
{
    int fd;
    pid_t pid;
    hawser_code code = connect_within(address, listener->folder_fd, &fd, &pid, error);
    if (!code) {
        close(fd);
        return error_set(error, HAWSER_E_EXISTS, "a pool is running already");
    }
    if (code != HAWSER_E_NOT_FOUND)
        return code;
    unlinkat(listener->folder_fd, address->name, 0);
    listener->fd = open_socket(address, listener->folder_fd, true);
    if (listener->fd < 0)
        return error_system(error, errno, "cannot listen in %s", address->folder);
    listener->inode = socket_inode(address, listener->folder_fd);
    return HAWSER_OK;
}

hawser_code address_listen(const struct address *address, struct listener *listener,
                           hawser_error *error)
{
    if (mkdir(address->folder, 0700) != 0 && errno != EEXIST)
        return error_system(error, errno, "cannot make %s", address->folder);
    hawser_code code = open_folder(address, &listener->folder_fd, error);
    if (code)
        return code;
    /* Pools that start together take turns, or one would unlink another's new socket as stale. */
    code = flock(listener->folder_fd, LOCK_EX) == 0
               ? listen_locked(address, listener, error)
               : error_system(error, errno, "cannot lock %s", address->folder);
    flock(listener->folder_fd, LOCK_UN);
    if (code)
        close(listener->folder_fd);
    return code;
}

int address_accept(const struct listener *listener)
{
    pid_t pid;
    int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0 || is_ours(fd, &pid))
        return fd;
    close(fd);
    errno = ECONNABORTED;
    return -1;
}

/* No lock is needed: while the socket is open no other pool takes its name. */
void address_leave(const struct address *address, struct listener *listener)
{
    if (listener->fd < 0)
        return;
    if (socket_inode(address, listener->folder_fd) == listener->inode)
        unlinkat(listener->folder_fd, address->name, 0);
    close(listener->fd);
    close(listener->folder_fd);
    listener->fd = listener->folder_fd = -1;
}
