// The journal: a run's events, one JSON object a line, appended as they happen. See docs/formats.md.
#pragma once

#include <filesystem>
#include <functional>

#include "model/event.hpp"
#include "os/files.hpp"

namespace testbay {

class Journal {
 public:
  explicit Journal(const std::filesystem::path& run_folder);

  void append(const Event& event);
  void flush() { file_.flush(); }

 private:
  OutputFile file_;
};

// Passes on each event in turn. A last line that was cut short is ignored; other damage is a SetupError.
void read_journal(const std::filesystem::path& run_folder, const std::function<void(Event)>& on_event);

}  // namespace testbay
