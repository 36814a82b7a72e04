package yarnwire

// EventsFolder is where in the staging area Spark writes its event log.
const EventsFolder = "/events"
