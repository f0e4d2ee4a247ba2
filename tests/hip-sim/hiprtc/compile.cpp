// Runs the host's C++ compiler behind a cache that all processes share.
#include "compile.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "../core/code_object.h"
#include "../core/sim.h"

namespace sim {
namespace {

using Words = std::vector<std::string>;

std::string read_file(const std::string& path) {
  std::string bytes;
  if (FILE* file = fopen(path.c_str(), "re")) {
    char chunk[1 << 14];
    while (size_t size = fread(chunk, 1, sizeof chunk, file)) bytes.append(chunk, size);
    fclose(file);
  }
  return bytes;
}

void write_file(const std::string& path, const std::string& bytes) {
  FILE* file = fopen(path.c_str(), "we");
  if (!file || fwrite(bytes.data(), 1, bytes.size(), file) != bytes.size() || fclose(file)) {
    violation("cannot write %s", path.c_str());
  }
}

// Lets one process build an entry while the others that want it wait.
class FileLock {
 public:
  explicit FileLock(const std::string& path)
      : file(open(path.c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0666)) {
    while (flock(file, LOCK_EX) && errno == EINTR) continue;
  }
  ~FileLock() {
    flock(file, LOCK_UN);
    close(file);
  }

 private:
  int file;
};

// Files of one compilation. Their names are unique: a compiler can outlive a killed caller.
struct Scratch {
  std::string folder = setting("HIP_SIM_CACHE") + "/modules/building-XXXXXX";
  std::string input, output, log;

  Scratch() {
    if (!mkdtemp(folder.data())) violation("cannot create %s", folder.c_str());
    input = folder + "/input";
    output = folder + "/output";
    log = folder + "/log";
  }
  ~Scratch() {
    for (const std::string& path : {input, output, log, folder}) remove(path.c_str());
  }
};

bool run_compiler(const Scratch& scratch, const std::string& input, Words words, std::string& log) {
  write_file(scratch.input, input);
  words.insert(words.begin(), {setting("HIP_SIM_CXX"), "-std=gnu++20", "-o", scratch.output});
  std::vector<char*> arguments, environment;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  for (char** variable = environ; *variable; variable++) {
    if (strncmp(*variable, "LD_PRELOAD=", 11)) environment.push_back(*variable);
  }
  environment.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, scratch.log.c_str(),
                                   O_CREAT | O_WRONLY | O_TRUNC, 0666);
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  pid_t child;
  int failure =
      posix_spawnp(&child, arguments[0], &files, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&files);
  if (failure) violation("cannot start %s: %s", arguments[0], strerror(failure));
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  log += read_file(scratch.log);
  return status == 0;
}

Words code_options(const Scratch& scratch, bool sanitize) {
  Words words = {"-x",
                 "c++-cpp-output",
                 scratch.input,
                 "-x",
                 "none",
                 "-Og",
                 "-pipe",
                 "-w",
                 "-shared",
                 "-fPIC",
                 "-fvisibility=hidden",
                 "-fno-exceptions",
                 "-fno-rtti",
                 "-fno-threadsafe-statics",
                 "-fno-asynchronous-unwind-tables",
                 "-fno-strict-aliasing",
                 "-fno-math-errno",
                 "-ffp-contract=off",
                 "-fno-sanitize-recover=all",
                 setting("HIP_SIM_CORE")};
#if defined(__x86_64__)
  if (__builtin_cpu_supports("fma")) words.insert(words.end(), {"-mfma", "-mf16c"});
#endif
  if (sanitize) {
    words.insert(words.end(), {"-g1", "-fsanitize=address,undefined"});
  } else {
    words.insert(words.end(),
                 {"-fsanitize=alignment", "-s", "-nostdlib", "-Wl,-z,defs", "-lm", "-lc", "-lgcc"});
  }
  return words;
}

std::string entry_path(const std::string& key) {
  char name[64];
  snprintf(name, sizeof name, "/modules/%016llx-%zx", (unsigned long long)hash(key), key.size());
  return setting("HIP_SIM_CACHE") + name;
}

// Leaves out line markers and blank lines, so that edits to comments and to inactive branches of
// a source do not rebuild its modules.
std::string without_positions(const std::string& text) {
  std::string kept;
  for (size_t start = 0, end; start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    if (end > start && text.compare(start, 2, "# ")) kept.append(text, start, end + 1 - start);
  }
  return kept;
}

}  // namespace

std::string compile(const std::string& source, const Words& options, std::string& log) {
  bool sanitize = setting("HIP_SIM_SANITIZE") == "1";
  std::string builtins = setting("HIP_SIM_BUILD") + "/device/builtins.h";
  std::string mode = setting("HIP_SIM_TOOLCHAIN") + (sanitize ? "sanitized" : "plain");
  std::string request = mode + builtins + source;
  for (const std::string& option : options) request += '\0' + option;
  std::string shortcut = entry_path(request) + ".link";
  if (std::string library = read_file(shortcut); !library.empty()) return library;

  Scratch scratch;
  Words preprocess = {"-E", "-nostdinc", "-w", "-include", builtins, "-x", "c++", scratch.input};
  preprocess.insert(preprocess.end(), options.begin(), options.end());
  if (!run_compiler(scratch, source, preprocess, log)) return "";
  std::string translated = translate(read_file(scratch.output), sanitize);

  std::string entry = entry_path(mode + without_positions(translated));
  std::string library = entry + ".so";
  FileLock lock(entry + ".lock");
  if (access(library.c_str(), R_OK)) {
    if (!run_compiler(scratch, translated, code_options(scratch, sanitize), log)) return "";
    rename(scratch.output.c_str(), library.c_str());
  }
  if (link(library.c_str(), shortcut.c_str()) && errno != EEXIST) {
    violation("cannot create %s", shortcut.c_str());
  }
  return read_file(library);
}

}  // namespace sim
