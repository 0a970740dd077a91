import io.opentelemetry.exporter.otlp.http.trace.OtlpHttpSpanExporter;
import io.opentelemetry.exporter.otlp.trace.OtlpGrpcSpanExporter;
import io.opentelemetry.sdk.trace.SdkTracerProvider;
import io.opentelemetry.sdk.trace.export.SimpleSpanProcessor;
import java.util.concurrent.TimeUnit;

/** Sends one model call with OpenTelemetry's Java exporter: `Export grpc|http URL`. It exits with 1 if the export fails. */
public class Export {
  public static void main(String[] args) {
    var authorization = "Bearer " + System.getenv("TOKEN");
    var exporter = args[0].equals("grpc")
        ? OtlpGrpcSpanExporter.builder().setEndpoint(args[1]).addHeader("authorization", authorization).build()
        : OtlpHttpSpanExporter.builder().setEndpoint(args[1]).addHeader("authorization", authorization).build();
    var provider = SdkTracerProvider.builder().addSpanProcessor(SimpleSpanProcessor.create(exporter)).build();
    var span = provider.get("sdk").spanBuilder("chat")
        .setAttribute("gen_ai.operation.name", "chat")
        .setAttribute("gen_ai.request.model", "gpt-4o")
        .setAttribute("gen_ai.usage.input_tokens", 100)
        .setAttribute("input.value", "x".repeat(2 << 20))
        .startSpan();
    span.end();
    var result = provider.forceFlush().join(1, TimeUnit.MINUTES);
    System.exit(result.isSuccess() ? 0 : 1);
  }
}
