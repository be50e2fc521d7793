#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "fovea/pipeline/assembler.h"
#include "fovea/pipeline/session.h"

namespace fovea::server {

// A session of images.
class ExtractSession : public Session {
 public:
  using Session::Session;

  // The input, as for an Assembler.
  void Add(Request request) { assembler_.Add(std::move(request)); }
  void Begin(Request request, UploadSize size);
  void Append(const std::string& id, std::string_view chunk) { assembler_.Append(id, chunk); }
  void Refuse(const std::string& id, const Error& error) { assembler_.Refuse(id, error); }
  void RefuseChunk(const std::string& id, const Error& error) { assembler_.RefuseChunk(id, error); }
  void Interrupt(std::string_view cause, Reason reason) override {
    assembler_.Interrupt(cause, reason);
  }

  bool uploading() const override { return assembler_.uploading(); }

 private:
  Arrivals arrivals() const override {
    return {assembler_.held_bytes(), assembler_.missing_bytes()};
  }
  void OnWhole(Request request);

  Assembler assembler_{[this](Request request) { OnWhole(std::move(request)); },
                       [this](std::string id, const Error& error) { Fail(std::move(id), error); }};
};

}  // namespace fovea::server
