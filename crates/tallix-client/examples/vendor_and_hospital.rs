// A vendor stores a weight and allows one program on it. A hospital runs that program on its own record.
// It needs a running cluster: `tallix cluster init cluster && tallix cluster up cluster`.

use tallix_client::{Allowance, Argument, Client, ElementType, Error, Job, Literal, Put, Rules, Source};

const SCORE: &str = "
    func.func @main(%weight: tensor<f32>, %record: tensor<f32>) -> tensor<f32> {
      %score = stablehlo.multiply %weight, %record : tensor<f32>
      return %score : tensor<f32>
    }";

#[tokio::main]
async fn main() -> Result<(), Error> {
    let program = Source::parse(SCORE.into(), "score")?.compile(&[true, true], Rules::Strict)?;
    let scalar = |value| Literal::splat(ElementType::F32, &[], value);

    let vendor = Client::from_file("cluster/owner.toml")?;
    vendor
        .put(Put::new("model", vec![("weight".into(), scalar(1.5))]))
        .await?;
    vendor
        .allow(&Allowance::new("model", "user", &program, vec![(0, "weight".into())]))
        .await?;

    let hospital = Client::from_file("cluster/user.toml")?;
    let arguments = vec![Argument::stored("model", "weight"), Argument::Input(scalar(4.0))];
    let outcome = hospital.run(Job::new(&program, arguments), |_| ()).await?;
    println!("{:?}", outcome.results[0].as_ref().map(Literal::floats));
    Ok(())
}
