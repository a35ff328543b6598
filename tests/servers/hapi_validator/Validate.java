import ca.uhn.fhir.context.FhirContext;
import ca.uhn.fhir.context.support.DefaultProfileValidationSupport;
import ca.uhn.fhir.validation.ResultSeverityEnum;
import ca.uhn.hl7v2.DefaultHapiContext;
import ca.uhn.hl7v2.HL7Exception;
import ca.uhn.hl7v2.parser.UnexpectedSegmentBehaviourEnum;
import java.nio.file.Files;
import java.nio.file.Path;
import org.hl7.fhir.common.hapi.validation.support.*;
import org.hl7.fhir.common.hapi.validation.validator.FhirInstanceValidator;

/** Prints each error as a file's name, a tab and a sentence. It asks no terminology server. */
public class Validate {
  public static void main(String[] files) throws Exception {
    var r4 = FhirContext.forR4();
    var definitions = new ValidationSupportChain(
        new DefaultProfileValidationSupport(r4),
        new InMemoryTerminologyServerValidationSupport(r4),
        new CommonCodeSystemsTerminologyService(r4));
    var fhir = r4.newValidator().registerValidatorModule(new FhirInstanceValidator(definitions));
    var v2 = new DefaultHapiContext();
    v2.getParserConfiguration()
        .setUnexpectedSegmentBehaviour(UnexpectedSegmentBehaviourEnum.THROW_HL7_EXCEPTION);

    for (var file : files) {
      var text = Files.readString(Path.of(file));
      if (file.endsWith(".hl7")) {
        try {
          v2.getPipeParser().parse(text);
        } catch (HL7Exception error) {
          print(file, error.getMessage());
        }
        continue;
      }
      for (var message : fhir.validateWithResult(text).getMessages()) {
        if (message.getSeverity().compareTo(ResultSeverityEnum.ERROR) >= 0) {
          print(file, message.getLocationString() + ": " + message.getMessage());
        }
      }
    }
  }

  static void print(String file, String error) {
    System.out.println(Path.of(file).getFileName() + "\t" + error.replaceAll("\\s", " "));
  }
}
