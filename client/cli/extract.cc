#include "fovea/cli/extract.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <future>
#include <mutex>
#include <set>
#include <span>
#include <system_error>
#include <thread>

#include "fovea/cli/inputs.h"
#include "fovea/cli/interruption.h"
#include "fovea/cli/usage_error.h"
#include "fovea/client/feature_file.h"

namespace fovea::cli {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr unsigned kMaxWriters = 4;
constexpr auto kProgressInterval = std::chrono::milliseconds(100);

// Where results go: a .npz for each image. Any thread may call it.
class NpzFolder {
 public:
  explicit NpzFolder(fs::path root) : root_(std::move(root)) {}

  void Create() const { CreateFolder(root_); }

  // A power cut can leave an empty file, which does not count.
  bool Has(const Input& input) const {
    std::error_code error;
    return fs::file_size(FileOf(input), error) > 0 && !error;
  }

  void Write(const Input& input, const client::Result& result) const {
    const fs::path file = FileOf(input);
    CreateFolder(file.parent_path());
    client::WriteFeatureFile(file, result);
  }

 private:
  static void CreateFolder(const fs::path& folder) {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) throw std::system_error(error, "cannot create the folder " + folder.string());
  }

  fs::path FileOf(const Input& input) const { return root_ / (input.name + ".npz"); }

  fs::path root_;
};

// What has become of the inputs. Any thread may call it.
class Tally {
 public:
  Tally(size_t total, size_t skipped, size_t unlisted)
      : total_(total), skipped_(skipped), unlisted_(unlisted) {}

  void AddWritten(const client::Result& result) {
    const std::lock_guard lock(mutex_);
    ++written_;
    features_ += result.features.size();
    devices_.insert(Printable(result.header.device()));
  }

  void AddFailed() {
    const std::lock_guard lock(mutex_);
    ++failed_;
  }

  size_t finished() const {
    const std::lock_guard lock(mutex_);
    return written_ + failed_;
  }

  bool AllWritten() const {
    const std::lock_guard lock(mutex_);
    return written_ == total_ && unlisted_ == 0;
  }

  std::string Summary(const fs::path& output, Seconds elapsed) const {
    const std::lock_guard lock(mutex_);
    std::string text =
        fmt::format("Wrote {} of {} to {} in {:.2f} s", Count(features_, "feature"),
                    Count(written_, "image"), Printable(output.string()), elapsed.count());
    if (!devices_.empty()) text += fmt::format(" on {}", fmt::join(devices_, ", "));
    const auto mention = [&](size_t count, std::string_view what) {
      if (count > 0) text += fmt::format("; {} {}", count, what);
    };
    mention(skipped_, "skipped");
    mention(failed_ + unlisted_, "failed");
    mention(total_ - written_ - failed_, "not done (--skip-existing resumes)");
    return text + '.';
  }

 private:
  const size_t total_;
  const size_t skipped_;
  const size_t unlisted_;
  mutable std::mutex mutex_;
  size_t written_ = 0;
  size_t failed_ = 0;
  size_t features_ = 0;
  std::set<std::string> devices_;
};

// One run. The batch reads, sends and receives; several writers take its outcomes; and the calling
// thread draws the progress bar.
class Extraction {
 public:
  Extraction(const ExtractArguments& arguments, std::span<const Input> inputs,
             const NpzFolder& output, Tally& tally, Console& console)
      : arguments_(arguments), inputs_(inputs), output_(output), tally_(tally), console_(console) {}

  void Run() {
    const client::Request common = arguments_.request.Read();
    const Session session(arguments_.server, console_);
    const uint64_t max_bytes = session.client().GetCapabilities().limits().max_image_bytes();
    output_.Create();
    CatchSignals();
    client::Batch batch =
        session.client().ExtractMany([&](size_t index) -> std::optional<client::Request> {
          if (index == inputs_.size()) return std::nullopt;
          client::Request request = common;
          request.image = client::ReadImage(inputs_[index].file, max_bytes);
          return request;
        });

    std::vector<std::future<void>> writers(
        std::clamp(std::thread::hardware_concurrency(), 1U, kMaxWriters));
    for (std::future<void>& writer : writers) {
      writer = std::async(std::launch::async, [&] { WriteAll(batch); });
    }
    const Clock::time_point start = Clock::now();
    for (const std::future<void>& writer : writers) {
      while (writer.wait_for(kProgressInterval) == std::future_status::timeout) {
        if (CaughtSignal() != 0) batch.Cancel();
        if (arguments_.quiet) continue;
        console_.ShowProgress(tally_.finished(), inputs_.size(), Clock::now() - start);
      }
    }
    console_.HideProgress();
    for (std::future<void>& writer : writers) writer.get();
  }

 private:
  void WriteAll(client::Batch& batch) {
    while (const std::optional<client::Outcome> outcome = batch.Next()) {
      const Input& input = inputs_[outcome->index];
      if (!outcome->error) {
        Write(input, outcome->result);
      } else if (ConcernsEveryImage(outcome->error->reason())) {
        batch.Cancel();
        throw Error(*outcome->error);
      } else {
        Fail(input, outcome->error->what());
      }
    }
  }

  void Write(const Input& input, const client::Result& result) {
    for (const std::string& warning : result.header.warnings()) {
      console_.Warn(fmt::format("{}: {}", input.file, warning));
    }
    try {
      output_.Write(input, result);
      tally_.AddWritten(result);
    } catch (const std::exception& error) {
      Fail(input, error.what());
    }
  }

  void Fail(const Input& input, std::string_view cause) {
    console_.Error(fmt::format("{}: {}", input.file, cause));
    tally_.AddFailed();
  }

  const ExtractArguments& arguments_;
  std::span<const Input> inputs_;
  const NpzFolder& output_;
  Tally& tally_;
  Console& console_;
};

}  // namespace

int Extract(const ExtractArguments& arguments, Console& console) {
  const Clock::time_point start = Clock::now();
  const NpzFolder output(arguments.output);
  auto [inputs, failures] = ListInputs(arguments.paths);
  for (const std::string& failure : failures) console.Error(failure);
  const size_t skipped = std::erase_if(
      inputs, [&](const Input& input) { return arguments.skip_existing && output.Has(input); });

  Tally tally(inputs.size(), skipped, failures.size());
  try {
    if (!inputs.empty()) Extraction(arguments, inputs, output, tally, console).Run();
  } catch (const std::exception& error) {
    if (tally.finished() == 0) throw;
    console.Error(error.what());
  }
  if (!arguments.quiet) {
    fmt::print("{}\n", tally.Summary(arguments.output, Clock::now() - start));
    std::ignore = std::fflush(stdout);  // A signal may end the process next.
  }
  return tally.AllWritten() ? 0 : kExitFailure;
}

}  // namespace fovea::cli
