// The one history file by which all the shards of a run divide their tests.
#pragma once

#include <filesystem>

#include "store/history.hpp"
#include "store/record.hpp"

namespace testbay {

// Throws a SetupError unless the whole file can be read, since shards that read less would disagree.
History load_shared_history(const std::filesystem::path& file);

// Adds the record's times and needs to the file.
void save_shared_history(const Record& record, const std::filesystem::path& file);

}  // namespace testbay
