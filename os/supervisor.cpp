#include "os/supervisor.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <system_error>
#include <utility>

#include "os/private_folder.hpp"

namespace adsm::os {
namespace {

constexpr std::size_t pieceBytes = 64 << 10, keptErrorBytes = 4096;
constexpr double graceSeconds = 1;  // for a launcher such as mpirun to clean up
constexpr int tickMilliseconds = 100;

template <typename Result>
Result checked(Result result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(); }

  int get() const { return number_; }
  void reset(int number = -1) {
    if (number_ >= 0) close(number_);
    number_ = number;
  }

 private:
  int number_ = -1;
};

struct Pipe {
  enum class Toward : std::uint8_t { parent, child };
  Descriptor ours, theirs;

  explicit Pipe(Toward toward) {
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
    ours.reset(ends[toward == Toward::child]);
    theirs.reset(ends[toward == Toward::parent]);
    fcntl(ours.get(), F_SETFL, O_NONBLOCK);
  }

  // False if there was nothing to read.
  bool pass(const std::function<void(std::string_view)>& sink) {
    std::array<char, pieceBytes> piece;
    const ssize_t count = read(ours.get(), piece.data(), piece.size());
    if (count == 0) ours.reset();
    if (count > 0 && sink) sink({piece.data(), static_cast<std::size_t>(count)});
    return count > 0;
  }
};

// This process's input, for one job after another. A pipe is read only as fast as a job takes it, since it
// may never end, and what was read is kept for the next.
class Input {
 public:
  Input() : start_(lseek(STDIN_FILENO, 0, SEEK_CUR)), isPipe_(start_ < 0 && errno == ESPIPE) {
    if (isatty(STDIN_FILENO) != 0) start_ = -1, isPipe_ = false;
  }

  bool isPipe() const { return isPipe_; }

  // Returns what the job should read, or -1 for nothing.
  int rewind(const Pipe& pipe) {
    fed_ = 0;
    if (isPipe_) return pipe.theirs.get();
    return start_ >= 0 && lseek(STDIN_FILENO, start_, SEEK_SET) >= 0 ? STDIN_FILENO : -1;
  }

  pollfd awaited(Pipe& pipe) const {
    if (fed_ == kept_ && hasEnded_) pipe.ours.reset();
    if (fed_ < kept_ || pipe.ours.get() < 0) return {pipe.ours.get(), POLLOUT};
    return {STDIN_FILENO, POLLIN};
  }

  void feed(Pipe& pipe) {
    std::array<char, pieceBytes> piece;
    if (fed_ < kept_) {
      const ssize_t count =
          checked(pread(copy_.get(), piece.data(), piece.size(), fed_), "cannot read input");
      const ssize_t written = write(pipe.ours.get(), piece.data(), count);
      if (written >= 0) fed_ += written;
      if (written < 0 && errno != EAGAIN) pipe.ours.reset();
      return;
    }
    const ssize_t count = read(STDIN_FILENO, piece.data(), piece.size());
    hasEnded_ = count == 0 || (count < 0 && errno != EAGAIN);
    if (count <= 0) return;
    if (copy_.get() < 0) {
      std::string name = temporaryFolder() / "adsm-input-XXXXXX";
      copy_.reset(checked(mkostemp(name.data(), O_CLOEXEC), "cannot keep a copy of the input"));
      unlink(name.c_str());
    }
    for (ssize_t done = 0; done < count;)
      done += checked(write(copy_.get(), &piece[done], count - done), "cannot keep a copy of the input");
    kept_ += count;
  }

 private:
  off_t start_;
  bool isPipe_;
  Descriptor copy_;
  off_t kept_ = 0, fed_ = 0;
  bool hasEnded_ = false;
};

std::set<pid_t> children() {
  std::set<pid_t> found;
  siginfo_t any{};
  if (waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) != 0) return found;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const pid_t process = std::atoi(entry.path().filename().c_str());
    std::string line;
    if (process == 0 || !std::getline(std::ifstream(entry.path() / "stat"), line, '\0')) continue;
    // "ID (NAME) STATE PARENT ...", where the name may hold anything.
    const std::size_t parent = line.rfind(')') + std::strlen(") S ");
    if (parent < line.size() && std::atoi(&line[parent]) == getpid()) found.insert(process);
  }
  return found;
}

[[noreturn]] void beChild(const Job& job, const std::array<int, 3>& streams, const sigset_t& mask) {
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(streams[0] >= 0 ? streams[0] : open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(streams[1], STDOUT_FILENO);
  dup2(streams[2], STDERR_FILENO);
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  int status = EXIT_FAILURE;
  try {
    status = job.body();
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
  }
  std::fflush(nullptr);
  _exit(status);
}

}  // namespace

struct Supervisor::State {
  Input input;
  std::set<pid_t> inherited = children();  // such as the shell's `tee`; not ours to end
  Descriptor signals;
  sigset_t formerMask{};
  int interruption = 0;

  // Orphans come to this process, so each generation appears here once its parent has gone.
  void endOrphans() const {
    for (bool found = true; std::exchange(found, false);) {
      for (const pid_t child : children()) {
        if (inherited.contains(child) || kill(child, SIGKILL) != 0) continue;
        waitpid(child, nullptr, 0);
        found = true;
      }
    }
  }
};

Supervisor::Supervisor() : state_(std::make_unique<State>()) {
  sigset_t taken;
  sigemptyset(&taken);
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT, SIGCHLD, SIGPIPE}) sigaddset(&taken, signal);
  struct sigaction hangUp{};
  sigaction(SIGHUP, nullptr, &hangUp);
  if (hangUp.sa_handler != SIG_IGN) sigaddset(&taken, SIGHUP);  // as under nohup
  std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &taken, &state_->formerMask);
  state_->signals.reset(checked(signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK), "cannot watch signals"));
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

Supervisor::~Supervisor() {
  state_->endOrphans();
  interruption();
  prctl(PR_SET_CHILD_SUBREAPER, 0);
  sigprocmask(SIG_SETMASK, &state_->formerMask, nullptr);
}

int Supervisor::interruption() {
  for (signalfd_siginfo signal{}; read(state_->signals.get(), &signal, sizeof signal) > 0;) {
    if (signal.ssi_signo != SIGCHLD && signal.ssi_signo != SIGPIPE) state_->interruption = signal.ssi_signo;
  }
  return state_->interruption;
}

Outcome Supervisor::run(const Job& job) {
  using enum Outcome::Kind;
  if (interruption() != 0) return {interrupted, interruption()};
  Input& input = state_->input;
  Pipe in(Pipe::Toward::child), out(Pipe::Toward::parent), errors(Pipe::Toward::parent);
  const std::array streams{job.readsInput ? input.rewind(in) : -1, out.theirs.get(), errors.theirs.get()};
  if (!job.readsInput || !input.isPipe()) in.ours.reset();

  std::fflush(nullptr);
  const auto elapsed = [start = std::chrono::steady_clock::now()] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  const pid_t child = checked(fork(), "cannot start a process");
  if (child == 0) beChild(job, streams, state_->formerMask);
  for (Pipe* pipe : {&in, &out, &errors}) pipe->theirs.reset();
  const auto signalAll = [child](int signal) {
    if (kill(-child, signal) != 0) kill(child, signal);  // it may have no group yet
  };

  Outcome outcome;
  const auto onErrors = [&](std::string_view text) {
    outcome.errors += text;
    outcome.errors.erase(0, outcome.errors.size() - std::min(outcome.errors.size(), keptErrorBytes));
    if (job.onErrors) job.onErrors(text);
  };
  std::optional<double> stoppedAt;
  siginfo_t end{};
  // It is not reaped yet, so that its number stays its group's.
  for (double ticked = 0, advanced = 0;
       waitid(P_PID, child, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid == 0;) {
    std::array awaited{pollfd{out.ours.get(), POLLIN}, pollfd{errors.ours.get(), POLLIN}, input.awaited(in),
                       pollfd{state_->signals.get(), POLLIN}};
    poll(awaited.data(), awaited.size(), tickMilliseconds);
    if (awaited[0].revents != 0) out.pass(job.onOutput);
    if (awaited[1].revents != 0) errors.pass(onErrors);
    if (awaited[2].revents != 0) input.feed(in);
    const double now = elapsed();
    if (job.hasAdvanced && job.hasAdvanced()) advanced = now;
    if ((interruption() != 0 || (job.timeoutSeconds > 0 && now > advanced + job.timeoutSeconds)) &&
        !stoppedAt) {
      stoppedAt = now;
      outcome.kind = interruption() != 0 ? interrupted : timedOut;
      outcome.code = interruption();
      signalAll(SIGTERM);
    }
    if (stoppedAt && now > *stoppedAt + graceSeconds) signalAll(SIGKILL);
    if (job.onTick && now > ticked + 0.25) ticked = now, job.onTick();
  }
  outcome.seconds = stoppedAt.value_or(elapsed());
  if (!stoppedAt) {
    outcome.kind = end.si_code == CLD_EXITED ? exited : signalled;
    outcome.code = end.si_status;
  }
  signalAll(SIGKILL);
  waitpid(child, nullptr, 0);
  state_->endOrphans();
  while (out.pass(job.onOutput) || errors.pass(onErrors)) continue;
  return outcome;
}

std::string Outcome::describe() const {
  if (kind == Kind::exited) return fmt::format("exit status {}", code);
  if (kind == Kind::timedOut) return fmt::format("stopped after {:.1f} s", seconds);
  return fmt::format("signal {} ({})", code, strsignal(code));
}

void forbidCoreDumps() {
  const rlimit none{};
  setrlimit(RLIMIT_CORE, &none);
}

int errorTerminalWidth() {
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return 0;
  return size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace adsm::os
