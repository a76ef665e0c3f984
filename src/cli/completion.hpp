// Shell completion, written from the verbs and flags as they are declared, so that it cannot go stale.
#pragma once

namespace CLI {
class App;
}

namespace testbay {

const CLI::App& add_completion_verb(CLI::App& app);
// Prints the script for the shell that was given to that verb.
void print_completion(const CLI::App& verb);

}  // namespace testbay
