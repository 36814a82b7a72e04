// Package spark has the messages of Spark Connect that bobbin serves. They agree with Spark's on the wire, by field
// numbers; the names are our own, and messages of one shape are one message.
//
// Fields that aren't declared survive a round trip, so a request can be passed on to Apache Spark.
package spark
