#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "fovea/pipeline/assembler.h"
#include "fovea/pipeline/mailbox.h"
#include "fovea/pipeline/pipeline.h"

namespace fovea::server {

// One caller's use of the pipeline: requests in, and exactly one outcome for each out, in the order
// in which they finish. Nothing here blocks. Destroying it cancels what is unanswered.
//
// One thread at a time may call it.
class Session {
 public:
  enum class WhenFull {
    kWait,    // Keep the request and want no more input, which is back-pressure.
    kRefuse,  // Answer kOverloaded.
  };

  // `wake` asks the owner to call Advance and Next. It runs on any thread, though never on two at
  // once or after the session's end, and must neither block nor call the session.
  Session(Pipeline& pipeline, WhenFull when_full, Clock::time_point deadline,
          std::function<void()> wake);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  bool WantsInput() const;

  // The input, as for an Assembler. Give one message each time that WantsInput is true.
  void Add(Request request) { assembler_.Add(std::move(request)); }
  void Begin(Request request, UploadSize size);
  void Append(const std::string& id, std::string_view chunk) { assembler_.Append(id, chunk); }
  void Refuse(const std::string& id, const Error& error) { assembler_.Refuse(id, error); }
  void RefuseChunk(const std::string& id, const Error& error) { assembler_.RefuseChunk(id, error); }
  void Interrupt(std::string_view cause, Reason reason) { assembler_.Interrupt(cause, reason); }

  // Starts the waiting request if its turn has come.
  void Advance();

  std::optional<Outcome> Next();

  bool uploading() const { return assembler_.uploading(); }
  // Next has returned an outcome for everything that was given.
  bool idle() const { return unanswered_ == 0 && !uploading(); }

 private:
  struct Waiting {
    Request request;
    Plan plan;
    std::unique_ptr<Ticket> ticket;
  };

  void Admit(Request request);
  void Fail(std::string id, const Error& error);

  Pipeline& pipeline_;
  WhenFull when_full_;
  std::shared_ptr<pool::Caller> caller_;
  std::shared_ptr<Mailbox<Outcome>> mailbox_;
  Assembler assembler_;
  std::unique_ptr<Ticket> intake_;  // For the upload in progress, or the waiting request.
  std::optional<Waiting> waiting_;
  size_t unanswered_ = 0;
};

// The error for a request that the server has no room for now.
Error Overloaded();

}  // namespace fovea::server
