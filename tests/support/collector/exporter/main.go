// Sends one model call with OpenTelemetry's Go exporter: `exporter grpc|http URL`. It exits with 1 if the export fails.
package main

import (
	"context"
	"log"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/trace"
)

func client(protocol, url string) otlptrace.Client {
	const wait = 200 * time.Millisecond // in place of five seconds
	if protocol == "grpc" {
		retry := otlptracegrpc.RetryConfig{Enabled: true, InitialInterval: wait, MaxInterval: wait, MaxElapsedTime: time.Minute}
		return otlptracegrpc.NewClient(otlptracegrpc.WithEndpointURL(url), otlptracegrpc.WithRetry(retry))
	}
	retry := otlptracehttp.RetryConfig{Enabled: true, InitialInterval: wait, MaxInterval: wait, MaxElapsedTime: time.Minute}
	return otlptracehttp.NewClient(otlptracehttp.WithEndpointURL(url), otlptracehttp.WithRetry(retry))
}

func main() {
	ctx := context.Background()
	exporter, err := otlptrace.New(ctx, client(os.Args[1], os.Args[2]))
	if err != nil {
		log.Fatal(err)
	}
	provider := trace.NewTracerProvider(trace.WithBatcher(exporter))
	_, span := provider.Tracer("sdk").Start(ctx, "chat")
	span.SetAttributes(
		attribute.String("gen_ai.operation.name", "chat"),
		attribute.String("gen_ai.request.model", "gpt-4o"),
		attribute.Int("gen_ai.usage.input_tokens", 100),
		attribute.String("input.value", strings.Repeat("x", 2<<20)),
	)
	span.End()
	if err := provider.ForceFlush(ctx); err != nil {
		log.Fatal(err)
	}
}
