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
#include <unordered_map>

#include "fovea/cli/inputs.h"
#include "fovea/cli/interruption.h"
#include "fovea/cli/mask_folder.h"
#include "fovea/cli/reorder_buffer.h"
#include "fovea/cli/usage_error.h"
#include "fovea/export/folders.h"

namespace fovea::cli {
namespace {

namespace fs = std::filesystem;
using exports::Output;
using Clock = std::chrono::steady_clock;

constexpr auto kProgressInterval = std::chrono::milliseconds(100);
constexpr size_t kMaxWaitingResults =
    256;  // For a slow image, where the output needs them in order.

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

unsigned WritersFor(const Output& output) {
  const unsigned most = output.writing() == Output::Writing::kHeavy ? 16 : 4;
  return std::clamp(std::thread::hardware_concurrency(), 1U, most);
}

// One run. The batch reads, sends and receives; several writers take its outcomes; and the calling
// thread draws the progress bar.
class Extraction {
 public:
  Extraction(const ExtractArguments& arguments, std::span<const Input> inputs,
             const MaskFiles& masks, Output& output, Tally& tally, Console& console)
      : arguments_(arguments),
        inputs_(inputs),
        masks_(masks),
        output_(output),
        tally_(tally),
        console_(console) {}

  void Run(std::span<const Input> skipped) {
    const client::Request common = arguments_.request.Read();
    const Session session(arguments_.server, console_);
    const v1::Limits limits = session.client().GetCapabilities().limits();
    output_.Open(inputs_, skipped);
    CatchSignals();
    client::Batch batch =
        session.client().ExtractMany([&](size_t index) -> std::optional<client::Request> {
          if (index == inputs_.size() || (in_order_ && !reorder_buffer_.WaitForRoom(index)))
            return {};
          return Load(index, common, limits);
        });
    // Or the batch could wait for its source for ever.
    const std::unique_ptr<ReorderBuffer, void (*)(ReorderBuffer*)> stopper(
        &reorder_buffer_, [](ReorderBuffer* t) { t->Stop(); });

    std::vector<std::future<void>> writers(WritersFor(output_));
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
  client::Request Load(size_t index, client::Request request, const v1::Limits& limits) {
    const Input& input = inputs_[index];
    request.image = client::ReadImage(input.file, limits.max_image_bytes());
    if (const auto mask = masks_.find(input.name); mask != masks_.end()) {
      request.mask = client::ReadImage(mask->second, limits.max_image_bytes());
    } else if (!arguments_.masks.empty()) {
      Warn(input, "it has no mask, so all of it is used");
    }
    const std::string warning = Frame(arguments_.format.framing, limits.max_pixels(), request);
    if (!warning.empty()) Warn(input, warning);
    Output::Writer writer = output_.Begin(input, request.image.data());
    const std::lock_guard lock(mutex_);
    begun_.emplace(index, std::move(writer));
    return request;
  }

  // Empty if the image could not be loaded.
  Output::Writer TakeWriter(size_t index) {
    const std::lock_guard lock(mutex_);
    auto entry = begun_.extract(index);
    return entry ? std::move(entry.mapped()) : nullptr;
  }

  void WriteAll(client::Batch& batch) {
    while (const std::optional<client::Outcome> outcome = batch.Next()) {
      try {
        if (outcome->error && ConcernsEveryImage(outcome->error->reason())) {
          throw Error(*outcome->error);
        }
        if (in_order_) {
          reorder_buffer_.Add(outcome->index, [this, outcome] { Finish(*outcome); });
        } else {
          Finish(*outcome);
        }
      } catch (...) {
        batch.Cancel();
        throw;
      }
    }
  }

  void Finish(const client::Outcome& outcome) {
    const Input& input = inputs_[outcome.index];
    const Output::Writer write = TakeWriter(outcome.index);
    if (outcome.error) return Fail(input, outcome.error->what());
    const client::Result& result = outcome.result;
    for (const std::string& warning : result.header.warnings()) Warn(input, warning);
    try {
      write(arguments_.format.framing.turns_upright ? exports::AsStored(result) : result);
      tally_.AddWritten(result);
    } catch (const exports::OutputError&) {
      throw;
    } catch (const std::system_error& error) {
      if (exports::IsFullDisk(error.code().value())) throw;
      Fail(input, error.what());
    } catch (const std::exception& error) {
      Fail(input, error.what());
    }
  }

  void Warn(const Input& input, std::string_view text) {
    console_.Warn(fmt::format("{}: {}", input.file, text));
  }

  void Fail(const Input& input, std::string_view cause) {
    console_.Error(fmt::format("{}: {}", input.file, cause));
    tally_.AddFailed();
  }

  const ExtractArguments& arguments_;
  std::span<const Input> inputs_;
  const MaskFiles& masks_;
  Output& output_;
  Tally& tally_;
  Console& console_;
  const bool in_order_ = output_.writing() == Output::Writing::kInOrder;
  ReorderBuffer reorder_buffer_{kMaxWaitingResults};
  std::mutex mutex_;
  std::unordered_map<size_t, Output::Writer> begun_;  // By index, for the images on their way.
};

// Moves the inputs that are not to be written to the end, and returns them.
std::span<const Input> SetAside(std::vector<Input>& inputs, const Output& output,
                                const ExtractArguments& arguments, Console& console) {
  const std::span<const Input> skipped =
      std::ranges::stable_partition(inputs, [&](const Input& input) {
        const Output::Presence presence = output.Find(input);
        return presence == Output::Presence::kAbsent ||
               (presence == Output::Presence::kReplaceable && !arguments.skip_existing);
      });
  if (!skipped.empty() && !arguments.skip_existing) {
    console.Warn(
        fmt::format("{} already has the features of {}; they stay as they are, since "
                    "matches may refer to them",
                    arguments.output.string(), Count(skipped.size(), "image")));
  }
  return skipped;
}

}  // namespace

int Extract(const ExtractArguments& arguments, Console& console) {
  const Clock::time_point start = Clock::now();
  auto [inputs, failures, warning] = ListInputs(arguments.paths, arguments.image_list);
  MaskFiles masks;
  if (!arguments.masks.empty()) {
    masks = FindMasksIn(arguments.masks, inputs);
  } else if (arguments.format.framing.masks_are_upright && arguments.request.mask.empty()) {
    masks = FindMasksBeside(inputs);
  }
  if (!warning.empty()) console.Warn(warning);
  for (const std::string& failure : failures) console.Error(failure);

  exports::Settings settings = arguments.format.settings;
  settings.folder = arguments.output;
  settings.resume = arguments.skip_existing;
  settings.warn = [&console](std::string_view message) { console.Warn(message); };
  const std::unique_ptr<Output> output = arguments.format.make(settings);
  const std::span<const Input> skipped = SetAside(inputs, *output, arguments, console);
  const std::span<const Input> wanted(inputs.data(), inputs.size() - skipped.size());

  Tally tally(wanted.size(), skipped.size(), failures.size());
  try {
    if (!wanted.empty()) Extraction(arguments, wanted, masks, *output, tally, console).Run(skipped);
  } catch (const std::exception& error) {
    if (tally.finished() == 0) throw;
    console.Error(error);
  }
  if (const std::string note = output->Close(tally.AllWritten()); !note.empty()) console.Warn(note);
  if (!arguments.quiet) {
    fmt::print("{}\n", tally.Summary(arguments.output, Clock::now() - start));
    std::ignore = std::fflush(stdout);  // A signal may end the process next.
  }
  return tally.AllWritten() ? 0 : kExitFailure;
}

}  // namespace fovea::cli
