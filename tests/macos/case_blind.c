/* Makes a Linux disk behave as a Mac's does: a name is found in any letter case, and keeps the case it was given.
   It is loaded with LD_PRELOAD, and covers relative paths and those below $CASE_BLIND. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HERE (-100)
#define REAL(name) ((long (*)())dlsym(RTLD_NEXT, #name))

/* Respell `path` in place, as the disk has it. */
static char *spelled(int at, char *path) {
  const char *root = getenv("CASE_BLIND");
  int before = errno;
  if (path[0] == '/' && strncmp(path, root, strlen(root))) return path;
  for (char *name = path + (path[0] == '/'), *end; *name; name = end + (*end != 0)) {
    end = strchrnul(name, '/');
    char after = *end;
    *end = 0;
    if (syscall(SYS_faccessat, at, path, F_OK)) {
      char *parent = name == path ? strdupa(".") : strndupa(path, name - path);
      int fd = syscall(SYS_openat, at, parent, 0);
      DIR *folder = fd < 0 ? NULL : fdopendir(fd);
      for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (!strcasecmp(entry->d_name, name)) strcpy(name, entry->d_name);
      if (folder) closedir(folder);
      else if (fd >= 0) close(fd);
    }
    *end = after;
  }
  errno = before;
  return path;
}

/* Every argument after the path fits a register, so one shape serves all of these. */
#define FIRST(name) \
  long blind_##name(char *path, long a, long b) __asm__(#name); \
  long blind_##name(char *path, long a, long b) { return REAL(name)(spelled(HERE, strdupa(path)), a, b); }
#define SECOND(name) \
  long blind_##name(int at, char *path, long a, long b) __asm__(#name); \
  long blind_##name(int at, char *path, long a, long b) { return REAL(name)(at, spelled(at, strdupa(path)), a, b); }

FIRST(open) FIRST(open64) FIRST(fopen) FIRST(fopen64) FIRST(opendir) FIRST(access) FIRST(readlink) FIRST(chmod)
FIRST(stat) FIRST(stat64) FIRST(lstat) FIRST(lstat64) FIRST(unlink) FIRST(rmdir) FIRST(mkdir) FIRST(chdir)
SECOND(openat) SECOND(openat64) SECOND(fstatat) SECOND(fstatat64) SECOND(unlinkat)

int rename(const char *from, const char *to) {
  char *source = spelled(HERE, strdupa(from)), *target = spelled(HERE, strdupa(to));
  /* A rename that changes only the case is carried out. */
  return REAL(rename)(source, strcmp(source, target) ? target : to);
}
