# Completes testbay's command line in fish. `testbay completion fish` prints this.
function __testbay_verb_is --argument-names verb
    set -l words (commandline -opc)
    test "$words[2]" = "$verb"; and not contains -- -- $words
end

complete -c testbay -e
# What follows -- is the framework's.
complete -c testbay -n 'not contains -- -- (commandline -opc)' -f
# TABLE
