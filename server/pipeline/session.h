#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "fovea/pipeline/job.h"

namespace fovea::server {

// One call's use of the stages: requests in, and exactly one outcome for each out, in the order in
// which they finish. Nothing here blocks. Destroying it cancels what is unanswered.
//
// One thread at a time may call it.
class Session {
 public:
  enum class Kind {
    kStream,  // When the server is full it wants no more input, which is back-pressure.
    kSingle,  // Its one request waits briefly, or is answered kOverloaded.
  };

  // `wake` asks the owner to call Advance and Next. It runs on any thread, though never on two at
  // once or after the session's end, and must neither block nor call the session.
  Session(Stages& stages, Kind kind, Clock::time_point deadline, std::function<void()> wake);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session();

  // Each time that this is true, a stream may read one message. It then tells NoteMessage its size,
  // hands it to one of the derived class's functions, and calls Advance.
  bool WantsInput();
  void NoteMessage(size_t bytes);

  // Fails the upload in progress, if there is one. `cause` says what came in place of its data.
  virtual void Interrupt(std::string_view cause, Reason reason) = 0;

  // Starts the waiting request if its turn has come.
  void Advance();

  std::optional<Outcome> Next();
  // The caller has taken a message of an outcome.
  void NoteReading() { account_->NoteReading(); }
  // The call must be cut off, since others need the memory of the results that it does not read.
  bool must_give_way() const { return account_->must_give_way(); }

  virtual bool uploading() const = 0;
  // Next has returned an outcome for everything that was given.
  bool idle() const { return unanswered_ == 0 && !uploading(); }

 protected:
  // What the derived class holds of its input, for the intake.
  struct Arrivals {
    size_t held_bytes = 0;
    size_t missing_bytes = 0;  // Of an upload that will stay in the intake until it is whole.
    bool paused = false;       // It wants no more input for now.
  };
  virtual Arrivals arrivals() const = 0;
  virtual size_t most_unanswered() const { return origin_.stages.limits.max_images_in_flight; }

  // Each counts a request. What `make` throws is that request's error.
  void Admit(const std::string& id, const std::function<std::shared_ptr<Job>()>& make);
  void Fail(std::string id, const Error& error);

  const Origin& origin() const { return origin_; }
  size_t unanswered() const { return unanswered_; }
  WaitingRoom::Wake Waker() const;

 private:
  void Answer(std::string id, const Error& error) const;

  Origin origin_;
  std::shared_ptr<Account> account_;
  Intake::Claim intake_;
  std::shared_ptr<Job> waiting_;
  std::shared_ptr<Ticket> ticket_;  // For that.
  size_t unanswered_ = 0;
  size_t held_bytes_ = 0;  // As the intake was last told.
  size_t usual_message_bytes_;
  bool arrived_ = false;  // A message has, since the intake was last told.
};

}  // namespace fovea::server
