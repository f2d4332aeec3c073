# Makes a tool's manual page from its --help, so that the two never differ. The first file has a
# line "TOOL SUMMARY" for each tool, and `tool` and `version` are given.

function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    return "\\&" text
}

function enter(title) {
    if (section != title)
        print ".SH " title
    section = title
}

NR == FNR {
    if ($1 == tool) {
        print ".TH " toupper(tool) " 1 \"\" \"pkft " version "\"\n.nh\n.ad l\n.SH NAME"
        print tool " \\- " substr($0, length(tool) + 2)
    }
    next
}

/^$/ {
    if (is_verbatim)
        print ".fi"
    is_verbatim = is_in_paragraph = is_in_list = 0
    next
}

/^Usage: / || /^Examples:$/ {
    enter(/^Usage/ ? "SYNOPSIS" : "EXAMPLES")
    print ".nf"
    is_verbatim = 1
    if (!sub(/^Usage:/, " "))
        next
}

is_verbatim && sub(/^ +/, "") {
    print escaped($0)
    next
}

is_verbatim {
    print ".fi"
    is_verbatim = 0
}

/^(Commands|Options):$/ { next }

/^  [^ ]/ {
    enter(/^  -/ ? "OPTIONS" : "COMMANDS")
    sub(/^  /, "")
    gap = index($0 "  ", "  ")
    print ".TP\n\\fB" escaped(substr($0, 1, gap - 1)) "\\fR"
    $0 = substr($0, gap)
    is_in_list = 1
}

!is_in_list && !is_in_paragraph {
    enter(/^(Ends with|Exit codes)/ ? "EXIT STATUS" : "DESCRIPTION")
    print ".PP"
    is_in_paragraph = 1
}

{
    sub(/^ +/, "")
    if ($0 != "")
        print escaped($0)
}

END {
    if (is_verbatim)
        print ".fi"
    print ".SH SEE ALSO\n.BR pkft (7)"
}
