package mapreduce

// HistoryVariable stands for the JobHistory server's address where the user has none. It is unset for a client, which then dials
// nothing. An app master only makes a link of it, and fails without one.
const HistoryVariable = "BOBBIN_JOB_HISTORY"
